// A long record is not started where the window would close on it.
import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { minuteOf, type Terms } from '../policies.ts';
import type { Scenario, Stage } from '../stage.ts';

const GB = 2 ** 30;
const options = { timeoutMs: 100_000, memoryBytes: GB / 16 };

/** Three records of 25 s show how long they take. Then the window closes in about a minute, with room for two more. */
async function closeSoon(
  stage: Stage,
  terms: Partial<Terms>,
  records = 7,
): Promise<{ id: string; closesAtMs: number }> {
  await stage.sleep(60_000 - (stage.world.epochMs % 60_000) + 42_000);
  const closesAtMs = stage.nowMs + 138_000;
  await stage.applyPolicy({ ...terms, shutMinute: minuteOf(stage.world.epochMs) + 3 });
  return { id: await stage.map(records, { script: () => ({ costMs: 25_000 }) }, options), closesAtMs };
}

export const windows: Scenario[] = [
  {
    name: 'a record that the window would cut off waits for the next, and shorter work goes on',
    pcs: [{}],
    async play(stage) {
      const { id, closesAtMs } = await closeSoon(stage, {});
      await stage.sleep(closesAtMs - 10_000 - stage.nowMs);
      assert.equal((await stage.job(id)).done, 5);
      await stage.waits(id, /^A record takes at least 25s, and the window of each free PC closes sooner/);
      await stage.ends(await stage.map(10), 3000);
      await stage.ends(id, 130_000, { interruptions: null });
    },
  },
  {
    name: 'a long reserve is checked against the window in turns, and all of it is recalled',
    pcs: [{ cores: 128 }, { cores: 128 }],
    async play(stage) {
      await closeSoon(stage, {}, 256 * 7);
      const { windows, leases } = stage.grid.work;
      await stage.sleep(110_000);
      const looks = mock.method(windows, 'partThatFits');
      await stage.sleep(1000);
      assert.deepEqual([leases.unstarted.size, looks.mock.callCount()], [256, 2 * 256]);
      await stage.sleep(8000);
      assert.equal(leases.unstarted.size, 0);
    },
  },
  ...[
    { rule: 'starts where it can be held until the next', forMs: 70_000, count: 1 },
    { rule: 'waits where hold_for is too short for that', forMs: 50_000, count: undefined },
  ].map(({ rule, forMs, count }): Scenario => ({
    name: `a record that the window would cut off ${rule}`,
    pcs: [{}],
    async play(stage) {
      const { id } = await closeSoon(stage, { hold: { forMs, memoryBytes: 4 * GB } });
      const { interruptions } = await stage.ends(id, 260_000);
      assert.deepEqual([interruptions?.count, interruptions?.lostMs ?? 0], [count, 0]);
    },
  })),
  {
    name: 'a record that is too large to be held says so while it waits for a window',
    pcs: [{}],
    async play(stage) {
      const { id, closesAtMs } = await closeSoon(stage, { hold: { forMs: 70_000, memoryBytes: GB / 32 } });
      await stage.sleep(closesAtMs - 10_000 - stage.nowMs);
      await stage.waits(id, /a hold_memory of at least 64MB/);
    },
  },
  {
    name: 'a record that no window could ever fit is started all the same',
    pcs: [{}],
    async play(stage, pc) {
      const id = await stage.map(5, { script: () => ({ costMs: 70_000 }) }, options);
      await stage.until('three are done', 220_000, async () => (await stage.job(id)).done === 3);
      pc.arrive();
      const time = (minutes: number) => new Date(stage.world.epochMs + minutes * 60_000).toISOString().slice(11, 16);
      const text = `[default]\nidle_after = "1s"\nwindow = [{ from = "${time(1)}", to = "${time(2)}" }]`;
      stage.world.policies.set(text, { idleAfterMs: 1000, coresPercent: 100 });
      await stage.request((grid) => grid.fleet.applyPolicy({ text }, 'admin'));
      await stage.sleep(200);
      pc.leave();
      const begun = stage.chunksOf(id).length;
      await stage.until('one has begun', 65_000, () => stage.chunksOf(id).length > begun);
    },
  },
];
