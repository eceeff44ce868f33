import type { Machine, NetworkInterface } from '@idlegrid/protocol';
import { fromJson, toJson } from './jobs.ts';
import type { AgentRow, Db } from './tables.ts';

export interface StoredAgent extends Omit<AgentRow, 'pools' | 'machine' | 'twin' | 'interfaces' | 'bench' | 'offer'> {
  pools: string[];
  machine: Machine | null;
  interfaces: NetworkInterface[];
  /** When another PC last presented this agent's credential, and from which address. */
  twin: { at: number; from: string } | null;
}

export function encodeAgent(agent: StoredAgent): AgentRow {
  const { id, name, credentialHash, standing, instance, lastSeenAt } = agent;
  const json = {
    pools: JSON.stringify(agent.pools),
    machine: toJson(agent.machine),
    twin: toJson(agent.twin),
    interfaces: JSON.stringify(agent.interfaces),
  };
  return { id, name, credentialHash, standing, instance, lastSeenAt, ...json };
}

export async function listAgents(db: Db): Promise<StoredAgent[]> {
  const rows = await db.selectFrom('agents').selectAll().orderBy('name').execute();
  return rows.map(({ bench: _bench, offer: _offer, ...row }) => ({
    ...row,
    pools: JSON.parse(row.pools) as string[],
    machine: fromJson(row.machine),
    twin: fromJson(row.twin),
    interfaces: JSON.parse(row.interfaces) as NetworkInterface[],
  }));
}

export async function deleteAgent(db: Db, id: string): Promise<void> {
  await db.deleteFrom('agents').where('id', '=', id).execute();
}
