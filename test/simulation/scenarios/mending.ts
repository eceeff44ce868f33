// A retry with a new task keeps what is good, and all the rest is made by the new one.
import assert from 'node:assert/strict';
import type { Amendment, Plan } from '@idlegrid/protocol';
import type { Scenario, Stage } from '../stage.ts';
import { code, fateOf } from '../tasks.ts';

const failsFrom = (first: number) => ({
  costMs: 20,
  script: (record: number) => ({ quirk: record >= first ? ('throws' as const) : undefined }),
});
const using = (name: string): Amendment => ({ task: { runs: { kind: 'module', code, exports: [name] } } });
const exporting = (name: string): Amendment => ({
  task: { name, runs: { kind: 'module', code, exports: [name], export: name } },
});
const retry = (stage: Stage, id: string, amendment: Amendment) =>
  stage.authors.order(id, { action: 'retry', ...amendment });
const lineOf = (stage: Stage, task: string, json: string, mend?: string) =>
  fateOf(stage.world.tasks.get(task)!, json, mend).line;

/** Each of a map's outcomes is that of the task which its version names. The first task made is the submitted one. */
async function assertVersionsAreTrue(stage: Stage, id: string): Promise<void> {
  const [versions, lines] = [await stage.versions(id), await stage.outcomesIn(id)];
  const expected: string[] = [];
  for (const { name, ranges } of versions) {
    for (const { first, count } of ranges)
      for (let index = first; index < first + count; index++) expected[index] = lineOf(stage, name, String(index));
  }
  assert.deepEqual(lines, expected);
}

export const mending: Scenario[] = [
  {
    name: 'a mended map keeps its results, and its rejected and unfinished records get the new task',
    pcs: [{}, {}],
    async play(stage) {
      const id = await stage.map(100, failsFrom(60), { maxRejects: 5, retries: 0 });
      const { results } = await stage.ends(id, 20_000, { state: 'failed', failedFor: 'rejections', rejected: 6 });
      await retry(stage, id, exporting(stage.task()));
      await stage.ends(id, 20_000, { results: 100, failedFor: null });
      const records = (await stage.versions(id)).map((version) => version.records);
      assert.deepEqual(records, [results, 100 - results]);
      await assertVersionsAreTrue(stage, id);
    },
  },
  {
    name: "the old task's late pieces do not count in a mended map",
    pcs: [{ latencyMs: 400 }, {}],
    async play(stage, far) {
      const id = await stage.map(200);
      await stage.until('the far PC is at work', 20_000, () => stage.pcsOf(id).includes(far.name));
      await stage.authors.order(id, { action: 'cancel' });
      await retry(stage, id, exporting(stage.task()));
      await stage.ends(id, 60_000, { results: 200 });
      await assertVersionsAreTrue(stage, id);
    },
  },
  {
    name: 'a PC that only ran the old task is not believed when the new one fails on it',
    pcs: [{}, {}],
    terms: { network: true },
    async play(stage, lacking, sound) {
      await stage.orderAgent(sound, 'pause');
      const id = await stage.map(10, failsFrom(9), { network: true, retries: 0 });
      await stage.ends(id, 20_000, { rejected: 1 });
      lacking.defect = 'throws';
      await retry(stage, id, exporting(stage.task()));
      await stage.sleep(10_000);
      await stage.orderAgent(sound, 'resume');
      await stage.ends(id, 20_000, { results: 10 });
    },
  },
  {
    name: "a mended map's checks blame no PC for the old answers, and let no unchecked PC's pass",
    pcs: [{}, {}, {}],
    async play(stage, wrong, ...others) {
      wrong.defect = 'miscalculates';
      for (const pc of others) await stage.orderAgent(pc, 'pause');
      const id = await stage.map(60, { verified: true }, { verify: 0.2 });
      await stage.until('some are done', 20_000, async () => (await stage.job(id)).results >= 10);
      await stage.authors.order(id, { action: 'cancel' });
      await stage.orderAgent(wrong, 'pause');
      for (const pc of others) await stage.orderAgent(pc, 'resume');
      await retry(stage, id, exporting(stage.task()));
      const { verification } = await stage.ends(id, 30_000, { results: 60 });
      assert.deepEqual([verification!.wrongAgents, verification!.unrepeatable], [[], false]);
      await assertVersionsAreTrue(stage, id);
    },
  },
  {
    name: 'a restart amid the retry of a mended workflow leaves no job with the old task or options',
    pcs: [{}],
    stepRows: 4,
    async play(stage, pc) {
      await stage.orderAgent(pc, 'pause');
      const [id, task] = [stage.world.random.id(), stage.task({ costMs: 1 })];
      const jobs = Array.from({ length: 40 }, (_, number): Plan => ({ kind: 'call', task, args: [String(number)] }));
      await stage.authors.offer({ kind: 'group', id, jobs });
      await stage.authors.order(id, { action: 'cancel' });
      await stage.ends(id, 5000, { state: 'cancelled' });
      await stage.sleep(1000);
      const ordered = retry(stage, id, {
        task: { ...using(task).task, params: { mend: '5' } },
        options: { retries: 9 },
      });
      for (const endMs = stage.nowMs + 5000; stage.grid.jobs.unfinished.size < 2; await stage.sleep(1))
        assert(stage.nowMs < endMs, 'The retry did not begin.');
      assert(stage.grid.jobs.unfinished.size < 30, 'The retry did not go in steps.');
      await stage.restartCoordinator();
      await ordered;
      await stage.orderAgent(pc, 'resume');
      const { descendants } = await stage.ends(id, 30_000, { results: 40 });
      assert.deepEqual(new Set(descendants.map(({ options }) => options.retries)), new Set([9]));
      assert.deepEqual(
        await stage.outcomesIn(id),
        jobs.map((_, number) => lineOf(stage, task, `[${number}]`, '5')),
      );
    },
  },
];
