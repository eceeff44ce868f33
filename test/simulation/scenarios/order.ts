// Which job goes first, and where.
import assert from 'node:assert/strict';
import { pool } from '../office.ts';
import type { Scenario } from '../stage.ts';

export const order: Scenario[] = [
  {
    name: 'jobs go by priority, then by age',
    pcs: [{}],
    async play(stage, pc) {
      await stage.orderAgent(pc, 'pause');
      const ids = [];
      for (const priority of [0, -1, 5, 0, 2]) ids.push(await stage.call(stage.task(), { priority }));
      await stage.authors.order(ids[4]!, { action: 'prioritise', priority: 9 });
      await stage.orderAgent(pc, 'resume');
      await stage.ends(ids[1]!, 5000);
      const begun = stage.world.ledger.chunks.map(({ job }) => job);
      assert.deepEqual(begun, [ids[4], ids[2], ids[0], ids[3], ids[1]]);
    },
  },
  {
    name: "a pool's job runs only in its pool, and one for an empty pool holds nothing up",
    pcs: [{}, {}, {}],
    async play(stage) {
      const stranded = await stage.map(10, {}, { pool: 'empty', priority: 5 });
      const pooled = await stage.map(40, {}, { pool });
      await stage.ends(pooled, 4000);
      assert.deepEqual(stage.pcsOf(pooled), ['pc1', 'pc2']);
      const free = await stage.map(40);
      await stage.ends(free, 4000);
      assert.deepEqual(stage.pcsOf(free), ['pc1', 'pc2', 'pc3']);
      await stage.waits(stranded, /No agent is in the pool "empty"/);
    },
  },
  {
    name: 'jobs of one priority get fair shares, and many calls of one task count as one job',
    pcs: [{ cores: 3 }, { cores: 3 }],
    async play(stage) {
      const slow = { costMs: 10_000 };
      const older = await stage.map(1000, slow);
      const task = stage.task(slow);
      for (let left = 60; left > 0; left--) await stage.call(task);
      const younger = await stage.map(1000, slow);
      await stage.sleep(240_000);
      for (const id of [older, younger]) {
        const held = (await stage.job(id)).chunks.length;
        assert(held >= 3 && held <= 5, `A map holds ${held} of the 12 chunks.`);
      }
    },
  },
  {
    name: 'a chunk in reserve is recalled for a PC that has nothing to do',
    pcs: [{}, {}],
    async play(stage, _busy, late) {
      await stage.orderAgent(late, 'pause');
      const task = stage.task({ costMs: 20_000 });
      const [, reserved] = [await stage.call(task), await stage.call(task)];
      await stage.sleep(1000);
      assert.equal((await stage.job(reserved)).chunks[0]?.agent, 'pc1');
      await stage.orderAgent(late, 'resume');
      await stage.ends(reserved, 22_000);
      assert.deepEqual(stage.pcsOf(reserved), ['pc2']);
    },
  },
  {
    name: 'a chunk in reserve is recalled for a more urgent job',
    pcs: [{}],
    async play(stage) {
      const task = stage.task({ costMs: 5000 });
      const [running, reserved] = [await stage.call(task), await stage.call(task)];
      await stage.sleep(1000);
      const urgent = await stage.call(task, { priority: 1 });
      await stage.sleep(1000);
      assert.equal((await stage.job(urgent)).chunks.length, 1, 'The urgent job has not taken the place in reserve.');
      await stage.ends(reserved, 15_000);
      const begun = stage.world.ledger.chunks.map(({ job }) => job);
      assert.deepEqual(begun, [running, urgent, reserved]);
    },
  },
];
