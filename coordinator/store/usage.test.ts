import { jobsInUsage } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { onEachDatabase, openStore } from '../../test/support/stores.ts';
import { addOffers, addUsage, foldJobUsage, listJobUsage, otherJobs, sumOf, sumUsage } from './usage.ts';

onEachDatabase((freshPlace) => {
  test("a month keeps rows for a team's largest jobs, and its sums stay whole", async () => {
    const store = await openStore(await freshPlace());
    const [month, team, large] = ['2030-01', 'payroll', 2 ** 40];
    const jobs = Array.from({ length: jobsInUsage + 3 }, (_, n) => ({
      month,
      team,
      job: `${n}`,
      name: 'a',
      usedMs: n + 1,
      lostMs: 1,
    }));
    const pools = [month, '2030-02'].map((each) => ({ month: each, team, pool: 'lab', usedMs: large, lostMs: 1 }));
    for (const _twice of [1, 2]) {
      await store.write(async (db) => {
        await addUsage(db, { pools, jobs });
        await addOffers(db, [{ month, pool: 'lab', offeredMs: large }]);
        await foldJobUsage(db, month, team);
      });
    }
    const rows = await listJobUsage(store.db, month, team);
    expect(rows).toHaveLength(jobsInUsage + 1);
    expect(rows).toContainEqual({ month, team, ...otherJobs, usedMs: 12, lostMs: 6 });
    expect(sumOf(rows)).toEqual(sumOf([...jobs, ...jobs]));
    expect(await sumUsage(store.db)).toEqual({
      spent: [{ team, pool: 'lab', usedMs: 4 * large, lostMs: 4 }],
      offers: [{ pool: 'lab', offeredMs: 2 * large }],
    });
  });
});
