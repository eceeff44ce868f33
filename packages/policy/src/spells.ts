// How an agent sorts the spells in which its PC stands idle.

export const shortestSpellMinutes = 1;
/** The lengths in one class differ by at most this factor. */
const lengthClassRatio = 1.1;

export function lengthClassOf(minutes: number): number {
  return Math.floor(Math.log(Math.max(1, minutes / shortestSpellMinutes)) / Math.log(lengthClassRatio));
}
