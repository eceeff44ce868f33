export interface SmoothedLoad {
  /** From 0 to 1 of all cores: the fact `otherCpu`. */
  value: number;
  /** The samples that reach into the last few seconds, newest first. */
  recent: { load: number; elapsedMs: number }[];
}

/** A load counts in full once it has lasted this long. */
const lastingMs = 4000;

/** The time constant of the average, which catches loads that come in bursts and lets go of one that has ended. */
const averageMs = 12_000;

/** Adds a sample: other programs' share of all cores over the `elapsedMs` since the sample before. */
export function smoothLoad(previous: SmoothedLoad | undefined, sample: number, elapsedMs: number): SmoothedLoad {
  const before = previous ?? { value: 0, recent: [] };
  if (!(elapsedMs > 0) || Number.isNaN(sample)) return before;
  const load = Math.min(Math.max(sample, 0), 1);

  const recent = [];
  let coveredMs = 0;
  for (const each of [{ load, elapsedMs }, ...before.recent]) {
    if (coveredMs >= lastingMs) break;
    recent.push(each);
    coveredMs += each.elapsedMs;
  }
  const lasting = coveredMs >= lastingMs ? Math.min(...recent.map((each) => each.load)) : 0;
  const average = load + (before.value - load) * Math.exp(-elapsedMs / averageMs);
  return { value: Math.max(lasting, average), recent };
}
