// What a pool's figures leave out.
import { isDeepStrictEqual } from 'node:util';
import { countOf } from '@idlegrid/basics';
import { leastCrowd, longestBlurredMinutes, type Rules } from '@idlegrid/policy';
import { countPcs, desksOf, type PoolOfPcs } from './pools.ts';

/** They can stop or start work, but the history knows only of input and sleep. */
const uncounted = {
  max_other_cpu: 'maxOtherCpu',
  keep_free_memory: 'keepFreeMemory',
  keep_free_disk: 'keepFreeDiskBytes',
  on_battery: 'onBattery',
  max_temperature: 'maxTemperatureC',
  blocking_programs: 'blockingPrograms',
  wake_on_lan: 'wakeOnLan',
} as const satisfies Record<string, keyof Rules>;

export function notesOnRules(current: Rules, proposed: Rules): string[] {
  const keys = Object.entries(uncounted).flatMap(([key, field]) =>
    isDeepStrictEqual(current[field], proposed[field]) ? [] : key,
  );
  if (keys.length === 0) return [];
  return [
    `The change to ${new Intl.ListFormat('en-GB').format(keys)} is not counted: the history cannot tell what it does.`,
  ];
}

export function notesOnPcs(pools: PoolOfPcs[], rules: Rules): string[] {
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  const leftOut = sum(pools.map(({ agents, groups }) => agents - countPcs(groups)));
  const desks = pools.flatMap(desksOf).flatMap(({ byCores }) => [...byCores.values()]);
  const blurred = sum(desks.filter((count) => count < leastCrowd));
  const longestWaitMs = Math.max(rules.idleAfterMs, ...rules.windows.map(({ idleAfterMs = 0 }) => idleAfterMs));
  return [
    leftOut > 0 && `It leaves out ${countOf(leftOut, 'PC')}: paused, or not seen for four weeks.`,
    2 * blurred > sum(desks) && "Few of its PCs are alike, so their workdays are averaged, and show nobody's own day.",
    blurred > 0 &&
      longestWaitMs > 60_000 * longestBlurredMinutes &&
      `With an idle_after of over ${longestBlurredMinutes / 60}h, the figures are too low for ${countOf(blurred, 'PC')}.`,
  ].filter((note) => note !== false);
}
