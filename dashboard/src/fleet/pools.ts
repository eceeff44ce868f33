import { GridError } from '@idlegrid/basics/errors';
import { splitPools, whyNotPool } from '@idlegrid/protocol/pool-names';

/** Reads a form's field of pools. */
export function poolsIn(text: string): string[] {
  const pools = splitPools(text);
  const mistake = pools.map(whyNotPool).find(Boolean);
  if (mistake) throw new GridError(`${mistake}.`);
  return pools;
}
