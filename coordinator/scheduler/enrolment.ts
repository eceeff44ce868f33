// Who belongs to the grid, and on what terms.
import { parsePolicy, rulesFor } from '@idlegrid/policy';
import { formatCount, sha256 } from '@idlegrid/basics';
import { limits, Refusal, type Body, type PolicyVersion, type TokenSummary } from '@idlegrid/protocol';
import type { StoredAgent } from '../store/agents.ts';
import { insertPolicy } from '../store/policies.ts';
import { retireToken, signatureOf } from '../store/tokens.ts';
import type { Grid } from './grid.ts';
import { Meter } from './meter.ts';
import type { Agent } from './model.ts';
import { holdOn } from './standing.ts';

export function addAgent(grid: Grid, stored: StoredAgent): Agent {
  const agent: Agent = {
    ...stored,
    rules: rulesFor(grid.policy.parsed, stored.pools),
    connection: undefined,
    graceEndsMs: undefined,
    shrankMs: grid.nowMs,
    leases: new Map(),
    weight: 0,
    load: 0,
    forms: new Map(),
    strikes: 0,
    benchings: 0,
    bench: undefined,
    transferReadyMs: 0,
    wokenMs: undefined,
    spellsHeardMs: undefined,
    meter: new Meter(grid.nowMs),
  };
  grid.agents.set(agent.id, agent);
  grid.agentsByName.set(agent.name, agent);
  grid.agentsByCredential.set(agent.credentialHash, agent);
  return agent;
}

/** The token must have been read after every earlier enrolment was committed. */
export function onEnrol(grid: Grid, token: TokenSummary, request: Body<'enrol'>): string {
  const credentialHash = sha256(request.credential);
  const known = grid.agentsByCredential.get(credentialHash);
  if (known) return known.name;
  if (token.state !== 'valid') {
    throw new Refusal(
      401,
      'This link has already enrolled a PC. Make another with "idlegrid token create --role agent", adding --many for a roll-out.',
    );
  }
  if (grid.agents.size >= limits.agents) {
    throw new Refusal(
      429,
      `A grid may have ${formatCount(limits.agents)} agents. Revoke some with "idlegrid agent NAME revoke".`,
    );
  }
  let name = request.name;
  for (let number = 2; grid.agentsByName.has(name); number++)
    name = `${request.name.slice(0, limits.nameLength - 7)}-${number}`;
  const standing = token.many ? 'unapproved' : 'active';
  const blank = { instance: null, machine: null, twin: null, interfaces: [], lastSeenAt: null };
  const agent = addAgent(grid, {
    id: grid.surroundings.newId(),
    name,
    credentialHash,
    pools: token.pools,
    standing,
    ...blank,
  });
  grid.batch.changes.agents.add(agent);
  if (!token.many) grid.batch.changes.statements.push((db) => retireToken(db, token.id, 'used'));
  grid.surroundings.log.info({ agent: name, standing }, 'agent enrolled');
  grid.audit(signatureOf(token), 'enrol agent', name);
  return name;
}

export function sendSettings(grid: Grid, agent: Agent): void {
  const { name, pools, standing } = agent;
  agent.rules = rulesFor(grid.policy.parsed, pools);
  const policy = standing === 'unapproved' ? '[default]' : grid.policy.text;
  grid.send(agent, { type: 'settings', name, pools, policy, hold: holdOn(grid, agent) ?? null, epochMs: grid.now });
  grid.batch.stirred = true;
}

export function onPolicy(grid: Grid, { text, replaces }: Body<'applyPolicy'>, author: string): PolicyVersion {
  const parsed = parsePolicy(text);
  const current = grid.policy;
  if (replaces !== undefined && replaces !== current.version) {
    throw new Refusal(
      409,
      `The policy has changed: ${current.author} applied version ${current.version}. Look at it, then make your change again.`,
    );
  }
  const policy = { version: current.version + 1, text, author, createdAt: grid.now };
  grid.policy = { ...policy, parsed };
  grid.batch.changes.statements.push((db) => insertPolicy(db, policy));
  grid.transferReadyMs = 0;
  for (const agent of grid.agents.values()) {
    agent.transferReadyMs = 0;
    sendSettings(grid, agent);
  }
  return policy;
}
