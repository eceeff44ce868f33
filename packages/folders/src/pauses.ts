// Small files are examined and written with blocking calls, which cost a fraction of the others. So that timers and
// sockets are still served, a loop of such calls pauses now and then.
import { setImmediate as nextTurn } from 'node:timers/promises';

const longestStretchMs = 10;
let resumedAtMs = 0;

export function isPauseDue(): boolean {
  return performance.now() - resumedAtMs > longestStretchMs;
}

export async function pause(signal?: AbortSignal): Promise<void> {
  await nextTurn();
  signal?.throwIfAborted();
  resumedAtMs = performance.now();
}
