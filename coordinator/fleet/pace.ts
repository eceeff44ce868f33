// Agents report less often in a large fleet, so that the coordinator's load stays bounded as the fleet grows.
import { usualPace, type Pace } from '@idlegrid/protocol';

const piecesPerSecond = 1000;
const heartbeatsPerSecond = 500;
/** A power cut loses up to one piece of work, and a dead PC is found out after three heartbeats. */
const slowest: Pace = { pieceMs: 128_000, heartbeatMs: 40_000 };

/** It goes by the enrolled PCs, not the busy ones, and moves in doublings, so that it rarely changes. */
export function paceFor(agents: number, cores: number): Pace {
  const doubled = (usualMs: number, neededMs: number): number =>
    usualMs * 2 ** Math.max(0, Math.ceil(Math.log2(neededMs / usualMs)));
  return {
    pieceMs: Math.min(slowest.pieceMs, doubled(usualPace.pieceMs, (1000 * cores) / piecesPerSecond)),
    heartbeatMs: Math.min(slowest.heartbeatMs, doubled(usualPace.heartbeatMs, (1000 * agents) / heartbeatsPerSecond)),
  };
}
