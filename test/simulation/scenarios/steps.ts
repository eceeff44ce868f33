// Large changes go in steps, and come out whole whatever happens between two of them.
import assert from 'node:assert/strict';
import type { Plan } from '@idlegrid/protocol';
import { token } from '../server.ts';
import type { Scenario, Stage } from '../stage.ts';

const stepRows = 4;
const many = 60;
/** A batch holds a step of each kind of work, and the rows of the jobs around. */
const mostRows = 5 * stepRows;

function manyCalls(stage: Stage): Plan[] {
  const task = stage.task({ costMs: 1 });
  return Array.from({ length: many }, (_, number) => ({ kind: 'call', task, args: [String(number)] }));
}

/** Returns once some of its answer's jobs have rows. */
async function beginIterator(stage: Stage): Promise<string> {
  const id = stage.world.random.id();
  const task = stage.task({ steps: [[{ kind: 'group', jobs: manyCalls(stage) }]] });
  await stage.authors.offer({ kind: 'iterator', id, task, state: '0' });
  await untilDrafted(stage);
  return id;
}

async function untilDrafted(stage: Stage): Promise<void> {
  for (const endMs = stage.nowMs + 61_000; !stage.grid.jobs.drafts.current; await stage.sleep(1))
    assert(stage.nowMs < endMs, 'No draft was seen, so the jobs were not made in steps.');
  await stage.sleep(5);
}

export const steps: Scenario[] = [
  {
    name: "an iterator's long answer goes in steps, and a restart among them loses and doubles nothing",
    pcs: [{}],
    stepRows,
    async play(stage) {
      const id = await beginIterator(stage);
      assert.deepEqual((await stage.job(id)).descendants, []);
      await stage.restartCoordinator();
      await stage.ends(id, 20_000, { total: many, results: many });
      assert.equal(await stage.countRows('jobs'), many + 2);
      assert(stage.largestCommit.jobs <= mostRows, `A commit had ${stage.largestCommit.jobs} jobs.`);
    },
  },
  {
    name: 'an iterator that is cancelled amid a long answer keeps none of its jobs, until a retry',
    pcs: [{}],
    stepRows,
    async play(stage) {
      const id = await beginIterator(stage);
      await stage.authors.order(id, { action: 'cancel' });
      await stage.until('its jobs are gone', 1000, async () => (await stage.countRows('jobs')) === 1);
      await stage.authors.order(id, { action: 'retry' });
      await stage.ends(id, 20_000, { total: many, results: many });
    },
  },
  {
    name: 'an iterator that is paused amid a long answer starts none of its jobs',
    pcs: [{}],
    stepRows,
    async play(stage) {
      const id = await beginIterator(stage);
      await stage.authors.order(id, { action: 'pause' });
      await stage.sleep(3000);
      const { total, done } = await stage.job(id);
      assert.deepEqual({ total, done }, { total: many, done: 0 });
      await stage.authors.order(id, { action: 'resume' });
      await stage.ends(id, 20_000, { results: many });
    },
  },
  {
    name: 'a large firing goes in steps, and happens once although a restart comes among them',
    pcs: [{}],
    stepRows,
    async play(stage) {
      const { plans, tasks } = stage.authors.planner.submission({ kind: 'group', jobs: manyCalls(stage) });
      const definition = { cron: '* * * * *', timezone: 'UTC', catchUp: true, overlap: true, plan: plans[0]!, tasks };
      await stage.request(({ jobs }) => Array.fromAsync(jobs.schedules.set('large', definition, token)));
      await untilDrafted(stage);
      await stage.restartCoordinator();
      await stage.sleep(20_000);
      assert.equal(await stage.countRows('jobs'), many + 1);
      await stage.ends([...stage.grid.jobs.schedules.all()][0]!.lastJob!, 0, { results: many });
      assert(stage.largestCommit.jobs <= mostRows, `A commit had ${stage.largestCommit.jobs} jobs.`);
    },
  },
  ...(['cancel', 'pause'] as const).map((action): Scenario => ({
    name: `to ${action} a map takes its leases back in steps, which go on after a restart`,
    pcs: [{ cores: 8 }, { cores: 8 }],
    stepRows,
    async play(stage) {
      const id = await stage.map(1000, { costMs: 60_000 }, { memoryBytes: 2 ** 27 });
      await stage.sleep(2000);
      assert.equal(stage.grid.work.leases.live.size, 32);
      stage.crashAfter(2);
      await stage.authors.order(id, { action });
      await stage.sleep(40_000);
      assert.equal(stage.grid.work.leases.live.size, 0);
      if (action === 'cancel') assert.equal(await stage.countRows('leases'), 0);
      assert(stage.largestCommit.leases <= 32 - stepRows, 'One commit took all the leases back.');
    },
  })),
];
