import { countOf } from '@idlegrid/basics/units';
import type { Version } from './amendments.ts';

/** The records that a version made, by their places in the input, from 1. */
export function describeRanges({ ranges, omittedRanges }: Version, most: number): string {
  const listed = ranges
    .slice(0, most)
    .map(({ first, count }) => `${first + 1}${count > 1 ? `..${first + count}` : ''}`);
  const more = ranges.length - listed.length + omittedRanges;
  return listed.join(', ') + (more > 0 ? ` and ${countOf(more, 'more range')}` : '');
}
