// Records that take several cores.
import assert from 'node:assert/strict';
import type { JobOptions } from '@idlegrid/protocol';
import type { Pc } from '../pc.ts';
import { writePolicy } from '../policies.ts';
import { token } from '../server.ts';
import type { Scenario, Stage } from '../stage.ts';

/** The mean number of cores that compute, by the width of the records on them. */
async function coresAtWork(stage: Stage, pcs: Pc[], ms: number): Promise<{ narrow: number; wide: number }> {
  const used = { narrow: 0, wide: 0 };
  const looks = ms / 250;
  for (let look = 0; look < looks; look++, await stage.sleep(250)) {
    for (const { work, isComputing } of pcs.flatMap(({ runners }) => [...runners]))
      if (isComputing) used[work.cores > 1 ? 'wide' : 'narrow'] += work.cores / looks;
  }
  return used;
}

async function callWith(
  stage: Stage,
  task: string,
  record: number,
  options: Partial<JobOptions> = {},
): Promise<string> {
  const id = stage.world.random.id();
  await stage.authors.submit({ kind: 'call', id, task, args: [String(record)], options }, 0, 0);
  return id;
}

/** Records of many lengths, so that no two slots fall free together. */
const uneven = (meanMs: number) => ({
  script: (record: number) => ({ costMs: meanMs * (0.5 + ((record * 7) % 11) / 10) }),
});

export const wide: Scenario[] = [
  {
    name: 'a wide record takes its slots, and goes only to a PC that has them',
    pcs: [{ cores: 2 }, { cores: 7 }],
    async play(stage, ...pcs) {
      const id = await stage.map(100, { costMs: 1000 }, { cores: 3 });
      await stage.sleep(1000);
      assert.equal(Math.round((await coresAtWork(stage, pcs, 20_000)).wide), 6);
      assert.deepEqual(stage.pcsOf(id), ['pc2']);
      await stage.waits(await stage.map(1, {}, { cores: 8 }), /needs 8 cores, and the most .* is 7\. Lower --cores/);
    },
  },
  {
    name: 'a job is not told to lower its cores where the policy gives none',
    pcs: [{}],
    async play(stage) {
      const text = '[default]\ncores = 0';
      stage.world.policies.set(text, { idleAfterMs: 1000, coresPercent: 0 });
      await stage.request((grid) => grid.fleet.applyPolicy({ text }, 'admin'));
      await stage.sleep(200);
      await stage.waits(await stage.map(1), /^The policy gives its PCs no cores\. The admin can/);
    },
  },
  {
    name: 'a wide record is not starved by an endless stream of narrow ones',
    pcs: [{ cores: 4 }],
    async play(stage) {
      const task = stage.task(uneven(2000));
      for (let record = 0; record < 80; record++) await callWith(stage, task, record);
      await stage.ends(await stage.map(1, { costMs: 1000 }, { cores: 4 }), 12_000);
    },
  },
  {
    name: 'narrow records use the cores that urgent wide ones leave over',
    pcs: [{ cores: 4 }],
    async play(stage, pc) {
      await stage.map(1000, { costMs: 20_000 }, { cores: 3, priority: 1 });
      await stage.map(1000, uneven(5000));
      await stage.sleep(30_000);
      const { narrow, wide } = await coresAtWork(stage, [pc], 120_000);
      assert(wide > 2.9 && narrow > 0.95, `Wide records have ${wide} cores, and narrow ones ${narrow}.`);
    },
  },
  {
    name: 'while a wide record waits for a long one, short ones use the other cores',
    pcs: [{ cores: 4 }],
    async play(stage, pc) {
      const long = await stage.call(stage.task({ costMs: 300_000 }));
      await stage.map(1000, { costMs: 5000 });
      await stage.sleep(60_000);
      const id = await stage.map(1, { costMs: 1000 }, { cores: 4 });
      const { narrow } = await coresAtWork(stage, [pc], 200_000);
      assert(narrow > 3.8, `Only ${narrow} cores were at work.`);
      assert.equal((await stage.job(id)).reason, 'It waits for 4 cores to fall free on pc1.');
      await stage.ends(long, 45_000);
      await stage.ends(id, 35_000);
    },
  },
  {
    name: 'a narrow record that turns out long does not take a core that a wide one waits for',
    pcs: [{ cores: 4 }],
    async play(stage) {
      for (const costMs of [5000, 10_000, 200_000, 200_000]) await stage.call(stage.task({ costMs }));
      await stage.sleep(1000);
      const id = await stage.map(1, { costMs: 1000 }, { cores: 2 });
      await stage.call(stage.task({ costMs: 200_000 }));
      await stage.ends(id, 12_000);
    },
  },
  {
    name: 'a wide chunk keeps its place in line, until another PC can start it at once',
    pcs: [{ cores: 2 }, { cores: 2, os: 'Windows_NT' }],
    async play(stage) {
      for (const costMs of [60_000, 60_000]) await stage.call(stage.task({ costMs }), { os: 'linux' });
      const other = await stage.call(stage.task({ costMs: 20_000 }), { os: 'windows' });
      // This fills the second PC's reserve while the wide record is placed.
      const filler = await stage.map(2, {}, { os: 'windows', cores: 2 });
      const id = await stage.map(1, { costMs: 1000 }, { cores: 2 });
      const { chunks } = await stage.job(id);
      assert.equal(chunks[0]?.agent, 'pc1');
      await stage.authors.order(filler, { action: 'cancel' });
      await stage.sleep(10_000);
      assert.deepEqual((await stage.job(id)).chunks, chunks);
      await stage.ends(other, 11_000);
      await stage.ends(id, 2000);
      assert.deepEqual(stage.pcsOf(id), ['pc2']);
    },
  },
  {
    name: 'a second copy of a wide record goes only where its cores are free',
    pcs: [{ cores: 2 }, { cores: 2, os: 'Windows_NT' }],
    async play(stage) {
      const other = await stage.call(stage.task({ costMs: 30_000 }), { os: 'windows' });
      const task = stage.task({ script: (record) => ({ costMs: record }) });
      await stage.ends(await callWith(stage, task, 100, { cores: 2 }), 1000);
      const late = await callWith(stage, task, 100_000, { cores: 2 });
      await stage.sleep(20_000);
      assert.equal((await stage.job(late)).chunks.length, 1);
      await stage.ends(other, 11_000);
      await stage.until('the copy has begun', 2000, () => stage.pcsOf(late).length === 2);
    },
  },
  {
    name: 'a wide job is cut by the records that can run at once',
    pcs: [{ cores: 16 }],
    async play(stage) {
      const id = await stage.map(64, { costMs: 100 }, { cores: 8 });
      await stage.ends(id, 4000);
      assert(stage.chunksOf(id).length < 20, `It took ${stage.chunksOf(id).length} chunks.`);
    },
  },
  {
    name: 'wide and narrow jobs get the same number of cores',
    pcs: [{ cores: 4 }, { cores: 4 }, { cores: 4 }, { cores: 4 }],
    async play(stage, ...pcs) {
      await stage.map(1000, uneven(10_000), { cores: 4 });
      await stage.map(2000, uneven(10_000));
      await stage.sleep(100_000);
      const { narrow, wide } = await coresAtWork(stage, pcs, 300_000);
      const says = `Wide records have ${wide} cores, and narrow ones ${narrow}.`;
      assert(Math.abs(wide - narrow) < 3 && wide + narrow > 14, says);
    },
  },
  {
    name: "a wide job's time left counts the cores that it can fill",
    pcs: [{ cores: 5, dedicated: true }],
    async play(stage) {
      const id = await stage.map(9000, { costMs: 500 }, { cores: 3 });
      await stage.sleep(60_000);
      const { remainingMs, done } = await stage.job(id);
      const ratio = remainingMs! / ((9000 - done) * 500);
      assert(ratio > 0.8 && ratio < 1.25, `The time left is ${ratio} of the truth.`);
    },
  },
  {
    name: 'when the policy gives fewer cores, the work is held to them and a wide record goes back uncharged',
    pcs: [{ cores: 4 }],
    async play(stage, pc) {
      const apply = (coresPercent: number) => {
        const text = writePolicy(stage.world, { idleAfterMs: 1000, coresPercent });
        return stage.request(({ fleet }) => fleet.applyPolicy({ text }, token.name));
      };
      const id = await stage.map(2, { costMs: 10_000 }, { cores: 3, retries: 0 });
      await stage.sleep(2000);
      await apply(50);
      await stage.sleep(2000);
      assert.deepEqual([pc.coreLimit, pc.coresInUse], [2, 0]);
      await stage.waits(id, /needs 3 cores, and the most that the policy gives on one PC is 2/);
      await apply(100);
      await stage.ends(id, 22_000);
    },
  },
];
