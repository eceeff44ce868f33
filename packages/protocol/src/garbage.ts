// A buffer's bytes lie outside V8's heap. They bring on no young collection, yet they count toward the next full one,
// which for a small heap is only a few megabytes away. So a process that merely passes lines on would spend a quarter
// of its time marking its whole heap.

const MB = 2 ** 20;
/** Lines are copied several times on their way, so this stands for several times as much garbage. */
const collectEveryBytes = 2 * MB;
/** How far a small heap may grow, buffers included, before a full collection. */
const headroomBytes = 32 * MB;
/** V8's own figure for saving memory. Its usual one lets a few huge records take the heap to four times their size. */
const leastGrowthPercent = 30;

let passedBytes = -Infinity;
let collect: NodeJS.GCFunction | undefined;

/** Only for processes of our own: a program that uses the SDK keeps its collector to itself. */
export function collectBuffersEarly(): void {
  passedBytes = 0;
}

export function countPassingBytes(bytes: number): void {
  if ((passedBytes += bytes) < collectEveryBytes) return;
  passedBytes = 0;
  // Not before it is needed, because once a flag has changed, Node's own modules load more slowly.
  const v8 = process.getBuiltinModule('v8');
  if (!collect) {
    v8.setFlagsFromString('--expose-gc');
    collect = process.getBuiltinModule('vm').runInNewContext('gc') as NodeJS.GCFunction;
  }
  collect({ type: 'minor' });
  const percent = Math.max(
    leastGrowthPercent,
    Math.round((100 * headroomBytes) / v8.getHeapStatistics().used_heap_size),
  );
  v8.setFlagsFromString(`--heap-growing-percent=${percent}`);
}
