import { expect, test } from 'vitest';
import { coreHoursGoal, errorOf, tryPolicies } from './what-if.ts';

test("the what-if foretells a mixed office's next week", async () => {
  const trials = ["6 cores, in London's time, with a holiday and a blackout", 'any time'] as const;
  const outcomes = await tryPolicies(1, 16, [...trials]);
  expect(outcomes).toHaveLength(2);
  for (const outcome of outcomes) {
    expect(Math.abs(errorOf(outcome, 'coreHours')), outcome.trial).toBeLessThan(coreHoursGoal);
    // Returns are few, so chance alone moves a week's count by a tenth.
    expect(Math.abs(errorOf(outcome, 'returnsToWork')), outcome.trial).toBeLessThan(0.25);
  }
});
