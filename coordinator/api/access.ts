// Who is calling, and whether they may.
import { newSecret, protocolMismatch, Refusal, sha256, type Caller, type TokenSummary } from '@idlegrid/protocol';
import type { Agent } from '../scheduler/model.ts';
import type { Scheduler } from '../scheduler/scheduler.ts';
import { findToken } from '../store/tokens.ts';

export type Identity =
  | { role: TokenSummary['role']; name: string; token: TokenSummary }
  | { role: 'enrolled'; name: string; agent: Agent }
  /** The child process that reads a file for one map. */
  | { role: 'feeder'; name: string; job: string };

const remedy = 'Ask the admin for a new link.';

export class Access {
  readonly #scheduler: Scheduler;
  readonly #feeders = new Map<string, string>();

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  async identify(secret: string | undefined): Promise<Identity> {
    if (!secret) throw new Refusal(401, 'This needs a link. Use "idlegrid login LINK", or set IDLEGRID_LINK.');
    const { grid, store, surroundings } = this.#scheduler;
    const hash = sha256(secret);
    const agent = grid.agentsByCredential.get(hash);
    if (agent) return { role: 'enrolled', name: agent.name, agent };
    const job = this.#feeders.get(hash);
    if (job !== undefined) return { role: 'feeder', name: 'the coordinator', job };

    const token = await findToken(store.db, secret, surroundings.clock.epochMs());
    if (!token)
      throw new Refusal(401, `The coordinator does not know this link or agent; it may have been revoked. ${remedy}`);
    if (token.state === 'revoked') throw new Refusal(401, `This link has been revoked. ${remedy}`);
    if (token.state === 'expired') throw new Refusal(401, `This link has expired. ${remedy}`);
    return { role: token.role, name: token.name, token };
  }

  lendToFeeder(job: string): { secret: string; takeBack: () => void } {
    const secret = newSecret();
    this.#feeders.set(sha256(secret), job);
    return { secret, takeBack: () => void this.#feeders.delete(sha256(secret)) };
  }
}

/** For routes that only holders of a link can call. */
export function tokenOf(caller: Identity): TokenSummary {
  if ('token' in caller) return caller.token;
  throw new Refusal(403, 'This needs a link.');
}

export function bearerOf(authorization: string | undefined): string | undefined {
  return /^Bearer ([\w-]{1,100})$/i.exec(authorization ?? '')?.[1];
}

export function requireCaller({ role }: Identity, callers: readonly Caller[]): void {
  if (callers.includes(role)) return;
  const needed = callers.filter((caller) => caller !== 'enrolled' && caller !== 'feeder').join(' or ');
  const held = role === 'enrolled' ? "an agent's credential" : `a link with the role ${role}`;
  throw new Refusal(403, `This cannot be done with ${held}.${needed && ` It needs the role ${needed}.`}`);
}

/** A tool that names no version, such as curl, is taken to speak ours. */
export function requireProtocol(header: string | undefined, peer: 'agent' | 'client'): void {
  const mismatch = header === undefined ? undefined : protocolMismatch(peer, Number(header));
  if (mismatch) throw new Refusal(426, mismatch);
}
