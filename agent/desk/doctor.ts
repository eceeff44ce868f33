import { formatDuration, messageOf } from '@idlegrid/basics';
import { type SandboxLevel } from '@idlegrid/protocol';
import type { Proof } from '../core/permit.ts';
import type { Check } from '../platform/platform.ts';

const toleratedClockMs = 60_000;

export interface Findings {
  /** Why there is no connection. */
  problem: string | undefined;
  clockAheadMs: number | undefined;
  proof: Proof;
  /** The level that the proof and the policy together allow. */
  sandbox: SandboxLevel;
  /** The platform's own checks, by what they look at. */
  more: Record<string, Promise<Check[]>>;
}

export async function examine({ problem, clockAheadMs, proof, sandbox, more }: Findings): Promise<Check[]> {
  const others = Object.entries(more).map(([name, checks]) =>
    checks.catch((error: unknown) => [{ name, ok: false, detail: messageOf(error), remedy: 'Restart the agent.' }]),
  );
  const own = [checkConnection(problem), checkClock(clockAheadMs), checkSandbox(proof, sandbox)];
  return [...own, ...(await Promise.all(others)).flat()];
}

function checkConnection(problem: string | undefined): Check {
  const name = 'connection';
  if (problem === undefined) return { name, ok: true, detail: 'connected to the coordinator' };
  const remedy = 'See that the coordinator runs, that no firewall blocks its port, and that this PC has a valid link.';
  return { name, ok: false, detail: problem, remedy };
}

function checkClock(aheadMs: number | undefined): Check {
  const name = 'clock';
  if (aheadMs === undefined) {
    return { name, ok: false, detail: "not yet compared with the coordinator's", remedy: 'Mend the connection first.' };
  }
  if (Math.abs(aheadMs) <= toleratedClockMs) return { name, ok: true, detail: "agrees with the coordinator's" };
  return {
    name,
    ok: false,
    detail: `${formatDuration(Math.abs(aheadMs))} ${aheadMs > 0 ? 'ahead of' : 'behind'} the coordinator's`,
    remedy: "Turn on network time on this PC and on the coordinator. Windows of time follow this PC's clock.",
  };
}

function checkSandbox({ level, problem = '', remedy }: Proof, allowed: SandboxLevel): Check {
  const name = 'sandbox';
  if (level === 'full') return { name, ok: true, detail: "a task can reach none of this PC's files, and no network" };
  if (allowed !== 'basic') return { name, ok: false, detail: problem, remedy };
  return { name, ok: true, detail: `basic, as the policy allows. The full one fails: ${problem}` };
}
