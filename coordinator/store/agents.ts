import type { Joining, Machine, NetworkInterface, SandboxLevel } from '@idlegrid/protocol';
import { fromJson, toJson } from './jobs.ts';
import { selectInSlices } from './slices.ts';
import type { AgentRow, Db } from './tables.ts';

export interface StoredAgent extends Omit<
  AgentRow,
  'pools' | 'machine' | 'twin' | 'interfaces' | 'bench' | 'offer' | 'joining'
> {
  pools: string[];
  machine: Machine | null;
  interfaces: NetworkInterface[];
  /** When another PC last presented this agent's credential, and from which address. */
  twin: { at: number; from: string } | null;
  bench: { since: number; lengthMs: number; cause: string } | null;
  /** The most that it has offered, which stands for it while it is away. */
  offer: StoredOffer | null;
  joining: Joining | null;
}

/** What a PC has said of the programs that it was asked about, the oldest answer first. */
export interface KnownPrograms {
  has: readonly string[];
  lacks: readonly string[];
}

interface StoredOffer {
  onlyPools: string[];
  slots: number;
  memoryBytes: number;
  /** The last that it offered, since free space does not come and go with its user. */
  diskBytes?: number;
  cachedBytes?: number;
  programs?: KnownPrograms;
  sandbox: SandboxLevel;
  /** Both are missing where its release is too old to connect. */
  abilities?: string[];
  policyKeys?: string[];
}

export function encodeAgent(agent: StoredAgent): AgentRow {
  const { id, name, credentialHash, standing, instance, lastSeenAt } = agent;
  const json = {
    pools: JSON.stringify(agent.pools),
    machine: toJson(agent.machine),
    twin: toJson(agent.twin),
    bench: toJson(agent.bench),
    offer: toJson(agent.offer),
    joining: toJson(agent.joining),
    interfaces: JSON.stringify(agent.interfaces),
  };
  return { id, name, credentialHash, standing, instance, lastSeenAt, ...json };
}

export async function listAgents(db: Db): Promise<StoredAgent[]> {
  const rows = await db.selectFrom('agents').selectAll().orderBy('name').execute();
  return rows.map((row) => ({
    ...row,
    pools: JSON.parse(row.pools) as string[],
    machine: fromJson(row.machine),
    twin: fromJson(row.twin),
    bench: fromJson(row.bench),
    offer: fromJson(row.offer),
    joining: fromJson(row.joining),
    interfaces: JSON.parse(row.interfaces) as NetworkInterface[],
  }));
}

/** Enough is kept to know it again. */
export async function deleteAgent(db: Db, { id, name, standing, joining }: StoredAgent, at: number): Promise<void> {
  const kept = { id, name, address: joining?.from ?? null, wasApproved: Number(standing !== 'unapproved'), at };
  await db.deleteFrom('agents').where('id', '=', id).execute();
  await db.insertInto('revokedAgents').values(kept).execute();
}

export async function findRevokedLike(db: Db, name: string, address: string | null): Promise<Joining['revokedBefore']> {
  const latest = db.selectFrom('revokedAgents').selectAll().orderBy('at', 'desc').limit(1);
  const row =
    (await latest.where('name', '=', name).executeTakeFirst()) ??
    (await latest.where('address', '=', address).executeTakeFirst());
  if (!row) return null;
  return {
    name: row.name,
    at: row.at,
    wasApproved: row.wasApproved === 1,
    shares: row.name === name ? 'name' : 'address',
  };
}

export async function findRevokedNames(db: Db, ids: string[]): Promise<Map<string, string>> {
  const revoked = db.selectFrom('revokedAgents').selectAll();
  const rows = await selectInSlices(ids, (some) => revoked.where('id', 'in', some).execute());
  return new Map(rows.map(({ id, name }) => [id, name]));
}
