import type { Proof } from './core/permit.ts';
import type { Senses } from './core/watch.ts';
import type { AgentOptions } from './options.ts';
import type { Platform, Power, Presence, Runtime, Sandbox } from './platform/platform.ts';
import { prove } from './supervisor/probe.ts';

export interface PcEvents {
  onChange(): void;
  onSleep(): Promise<void>;
  onWake(): void;
}

/** A sandbox that failed may be mended at any time, such as by installing a package. */
const proveAgainMs = 5 * 60_000;

const nobody: Presence = { read: () => ({ idleMs: Infinity }), tune() {}, check: async () => [], close() {} };
const alwaysOn: Power = { keepAwake() {}, fault: () => undefined, check: async () => [], close() {} };

/** The machine that the agent runs on: what it senses there, and its proven sandbox. */
export interface Pc {
  senses: Senses;
  presence: Presence;
  power: Power;
  sandbox: Sandbox;
  proof(): Proof;
  proveAgain(): Promise<Proof>;
}

/** All that it opens is closed with `resources`. */
export async function openPc(
  platform: Platform,
  runtime: Runtime,
  { dataDir, dedicated = false, local, log, signal }: AgentOptions,
  events: PcEvents,
  resources: AsyncDisposableStack,
): Promise<Pc> {
  const keep = <Part extends { close(): void | Promise<void> }>(part: Part): Part =>
    resources.adopt(part, () => part.close());
  const sandbox = keep(await platform.openSandbox(dataDir, runtime, log, { dedicated }));
  const presence = dedicated ? nobody : keep(await platform.watchPresence(dataDir, () => events.onChange(), log));
  const power = local ? alwaysOn : keep(await platform.watchPower(events, log));

  let proof = await prove(sandbox, dataDir, signal);
  let proving: Promise<Proof> | undefined;
  const proveAgain = (): Promise<Proof> =>
    (proving ??= prove(sandbox, dataDir, signal).then((found) => {
      proving = undefined;
      // A second probe can fail merely for want of CPU, which must not stop an agent whose sandbox has held.
      if (proof.level !== 'full' && found.level !== 'none') proof = found;
      events.onChange();
      return found;
    }));
  const timer = setInterval(() => proof.level === 'full' || void proveAgain(), proveAgainMs);
  resources.defer(() => clearInterval(timer));

  const senses: Senses = {
    presence,
    headroom: platform.openHeadroom(dataDir),
    runners: sandbox,
    ownCpuMs() {
      const { user, system } = process.cpuUsage();
      return (user + system) / 1000;
    },
    timezone: () => Temporal.Now.timeZoneId(),
  };
  return { senses, presence, power, sandbox, proof: () => proof, proveAgain };
}
