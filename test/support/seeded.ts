/** The settings of a property test. `npm run fuzz` runs each a hundred times longer, on a new seed that a failure prints. */
export function seeded(seed: number, numRuns: number) {
  return process.env.IDLEGRID_FUZZ ? { seed: Date.now(), numRuns: 100 * numRuns } : { seed, numRuns };
}
