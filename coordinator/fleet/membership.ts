// Who belongs to the grid, and who may work: enrolment, the admin's controls, and benches.
import { formatCount, sha256 } from '@idlegrid/basics';
import { limits, Refusal, type Body, type Joining, type TokenSummary } from '@idlegrid/protocol';
import { deleteAgent, findRevokedLike } from '../store/agents.ts';
import { writeSetting } from '../store/settings.ts';
import { retireToken, signatureOf } from '../store/tokens.ts';
import type { Agent } from './agent.ts';
import type { Connections } from './connections.ts';
import type { Roster } from './roster.ts';

/** Where a PC joins from, and what that or its name recalls. */
type Origin = Pick<Joining, 'from' | 'revokedBefore'>;

export class Membership {
  readonly #roster: Roster;
  readonly #connections: Connections;

  constructor(roster: Roster, connections: Connections) {
    this.#roster = roster;
    this.#connections = connections;
  }

  async originOf({ name }: Body<'enrol'>, from: string): Promise<Origin> {
    return { from, revokedBefore: await findRevokedLike(this.#roster.batch.db, this.#freeName(name), from) };
  }

  /** Gives the agent's name. The token must have been read after every earlier enrolment was committed. */
  enrol(token: TokenSummary, request: Body<'enrol'>, { from, revokedBefore }: Origin): string {
    const roster = this.#roster;
    const { batch } = roster;
    const credentialHash = sha256(request.credential);
    const known = roster.byCredential.get(credentialHash);
    if (known) return known.name;
    if (token.state !== 'valid') {
      throw new Refusal(
        401,
        'This link has already enrolled a PC. Make another with "idlegrid token create --role agent", adding --many for a roll-out.',
      );
    }
    if (roster.byId.size >= limits.agents) {
      throw new Refusal(
        429,
        `A grid may have ${formatCount(limits.agents)} agents. Revoke some with "idlegrid agent NAME revoke".`,
      );
    }

    const name = this.#freeName(request.name);
    const standing = token.many ? 'unapproved' : 'active';
    const blank = { instance: null, machine: null, offer: null, twin: null, bench: null, lastSeenAt: batch.now };
    const id = batch.surroundings.newId();
    const joining = { at: batch.now, from, link: { id: token.id, name: token.name }, revokedBefore };
    roster.admit({ id, name, credentialHash, pools: token.pools, standing, interfaces: [], joining, ...blank });
    if (!token.many) batch.write((db) => retireToken(db, token.id, 'used'));
    batch.surroundings.log.info({ agent: name, standing }, 'agent enrolled');
    batch.audit(signatureOf(token), 'enrol agent', `${name}, from ${from}`);
    return name;
  }

  approve(agent: Agent): void {
    if (agent.standing === 'unapproved') this.#changeTerms(agent, { standing: 'active' });
  }

  /** The policy's `[default]` is for all pools, so no pool of that name could have rules. One that a grid has may stay. */
  checkPools(pools: string[]): void {
    const name = pools.find((pool) => pool.toLowerCase() === 'default');
    if (name === undefined || this.#roster.byId.values().some((agent) => agent.pools.includes(name))) return;
    throw new Refusal(
      400,
      `A pool cannot be named "${name}": in the policy, that word stands for every PC. Choose another name, or give no pool.`,
    );
  }

  setPools(agent: Agent, pools: string[]): void {
    this.checkPools(pools);
    this.#changeTerms(agent, { pools: [...new Set(pools)] });
  }

  /** To resume also ends a bench. */
  setPaused(agent: Agent, paused: boolean): void {
    if (agent.standing === 'unapproved') {
      throw new Refusal(409, `Agent ${agent.name} is not approved yet. Approve or revoke it.`);
    }
    this.#changeTerms(agent, paused ? { standing: 'paused' } : { standing: 'active', ...offTheBench });
  }

  setAllPaused(paused: boolean): void {
    this.#roster.paused = paused;
    this.#roster.batch.write((db) => writeSetting(db, 'paused', String(paused)));
    this.#roster.renewAllTerms();
  }

  bench(agent: Agent, lengthMs: number, cause: string): void {
    const { now, nowMs, surroundings } = this.#roster.batch;
    surroundings.log.warn({ agent: agent.name }, `agent benched: ${cause}`);
    this.#changeTerms(agent, { bench: { since: now, lengthMs, cause }, benchEndsMs: nowMs + lengthMs });
  }

  /** Gives the agents whose time on the bench is over. */
  endBenches(): Agent[] {
    const { byId, batch } = this.#roster;
    const rested = byId
      .values()
      .filter(({ benchEndsMs = Infinity }) => benchEndsMs <= batch.nowMs)
      .toArray();
    for (const agent of rested) this.#changeTerms(agent, offTheBench);
    return rested;
  }

  revoke(agent: Agent): void {
    this.#connections.dismiss(agent, 'The admin has revoked this agent.');
    this.#roster.remove(agent);
    const { batch } = this.#roster;
    batch.write((db) => deleteAgent(db, agent, batch.now));
  }

  #changeTerms(agent: Agent, fields: Partial<Agent>): void {
    this.#roster.change(agent, fields);
    this.#roster.renewTerms(agent);
  }

  #freeName(wanted: string): string {
    let name = wanted;
    for (let number = 2; this.#roster.byName.has(name); number++) {
      name = `${wanted.slice(0, limits.nameLength - 7)}-${number}`;
    }
    return name;
  }
}

const offTheBench = { bench: null, benchEndsMs: undefined };
