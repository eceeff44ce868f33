import type { PresenceFact } from '@idlegrid/policy';
import type { Capacity, SandboxLevel } from '@idlegrid/protocol';

export interface Status {
  state: 'working' | 'ready' | 'waiting' | 'offline';
  reason: string;
  chunks: number;
  slots: number;
  sandbox: SandboxLevel;
  /** What is frozen in memory. */
  held: { records: number; memoryBytes: number } | null;
}

/** What the person at the desk is told. `problem` is why there is no connection. */
export function statusOf(
  capacity: Capacity,
  chunks: number,
  problem: string | undefined,
  presence: PresenceFact,
): Omit<Status, 'held'> {
  const { slots, reason, sandbox } = capacity;
  const counts = { chunks, slots, sandbox };
  if (chunks > 0) return { state: 'working', reason: 'the policy lets it work', ...counts };
  if (problem !== undefined) return { state: 'offline', reason: problem, ...counts };
  if (slots > 0) return { state: 'ready', reason: 'there is no work for it', ...counts };
  // What the person is doing is for the desk alone: the coordinator hears only "in use".
  const detail = 'inUse' in presence && reason === 'in use' ? ` (${presence.inUse})` : '';
  return { state: 'waiting', reason: reason + detail, ...counts };
}
