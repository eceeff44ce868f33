// Measures how much of an office's idle time becomes outcomes. The calendar is compressed and the grid's own timing is not,
// so each yield and each fault costs what it really does, out of a shorter week.
import { formatCount } from '@idlegrid/basics';
import { Authors } from './authors.ts';
import { attend, openOffice, type Office } from './office.ts';
import type { Build } from './pc.ts';
import { fateOf, type Behaviour } from './tasks.ts';
import { World } from './world.ts';

const goals = { stored: 0.97, twice: 0.005 };
const pcCount = 100;
const task: Behaviour = { name: 'work', kind: 'module', costMs: 200, quirks: [], quirkyShare: 0 };
const jobRecords = 100_000;
const jobsQueued = 3;
const sampleEveryMs = 100;
/** A slow disk, on which commits are few and large. */
const commitMs = 100;
const faultsPerWeek = { drops: 100, silences: 20, powerCuts: 10, crashes: 2 };

export async function measureWeek(seed: number, compression: number): Promise<boolean> {
  const world = new World(seed);
  const hourMs = 3_600_000 / compression;
  const totals = { allowedMs: 0, storedMs: 0, records: 0 };
  await using parts = new AsyncDisposableStack();
  await world.play(async () => {
    const { random, timeline } = world;
    const builds = Array.from({ length: pcCount }, () => makeUpBuild(world));
    const office = parts.use(
      await openOffice(world, builds, { idleAfterMs: Math.round(hourMs / 12), coresPercent: 100 }, commitMs),
    );
    const endMs = timeline.nowMs + 168 * hourMs;
    for (const pc of office.pcs) void attend(world, pc, { hourMs, fromHour: 0, toHour: 168 });
    for (const [fault, times] of Object.entries(faultsPerWeek))
      for (let left = times; left > 0; left--)
        timeline.after(random.next() * 167 * hourMs, () => strike(world, office, fault));
    void keepQueueFull(world, office);

    while (timeline.nowMs < endMs) {
      await timeline.sleep(sampleEveryMs);
      for (const pc of office.pcs) if (pc.isAwake) totals.allowedMs += pc.allowed.slots * sampleEveryMs;
    }
    await Promise.all(office.pcs.filter(({ isAwake }) => isAwake).map((pc) => pc.stop()));
    Object.assign(totals, await weighOutcomes(office));
  });
  if (world.violation) console.log(`The week failed: ${world.violation}`);
  return !world.violation && report(world, compression, totals);
}

function makeUpBuild({ random }: World): Build {
  const cores = random.pick([2, 4]);
  const memoryBytes = random.pick([8, 16]) * 2 ** 30;
  return { cores, memoryBytes, speed: 0.5 + 1.5 * random.next(), latencyMs: random.pick([1, 2, 30]), dedicated: false };
}

function strike(world: World, { server, pcs }: Office, fault: string): void {
  const pc = world.random.pick(pcs.filter(({ isAwake }) => isAwake));
  if (fault === 'drops') pc.line?.reset();
  else if (fault === 'silences') pc.line?.silence();
  else if (fault === 'crashes') server.crash(10_000, false);
  else {
    pc.kill('power cut');
    world.timeline.after(60_000, () => pc.start());
  }
}

async function keepQueueFull(world: World, { server }: Office): Promise<never> {
  const authors = new Authors(world, server);
  const records = Array.from({ length: jobRecords }, (_, index) => String(index));
  world.tasks.set(task.name, task);
  world.isCalm = true;
  for (;;) {
    if (server.isUp && server.writer.grid.jobs.unfinished.size < jobsQueued) {
      const id = world.random.id();
      authors.planner.uploads.set(id, records);
      await authors.submit({ kind: 'map', id, task: task.name, input: { from: 'upload' } }, 10_000, 0);
    } else {
      await world.timeline.sleep(1000);
    }
  }
}

/** Each stored outcome counts for the time that it takes on the PC which computed it. */
async function weighOutcomes({ server, pcs }: Office) {
  const speeds = new Map(pcs.map(({ agentId, build }) => [agentId, build.speed]));
  const costBeforeMs = [0];
  for (let index = 0; index < jobRecords; index++)
    costBeforeMs.push(costBeforeMs[index]! + fateOf(task, String(index)).costMs);
  let [storedMs, records] = [0, 0];
  for (const { agent, first, count } of await server.store.db
    .selectFrom('pieces')
    .select(['agent', 'first', 'count'])
    .execute()) {
    storedMs += (costBeforeMs[first + count]! - costBeforeMs[first]!) / speeds.get(agent)!;
    records += count;
  }
  return { storedMs, records };
}

function report(
  { ledger, counts }: World,
  compression: number,
  { allowedMs, storedMs, records }: Record<'allowedMs' | 'storedMs' | 'records', number>,
): boolean {
  const [stored, twice] = [storedMs / allowedMs, (ledger.computedMs - storedMs) / allowedMs];
  const percent = (share: number) => `${(100 * share).toFixed(2)}%`;
  console.log(`A week of ${pcCount} PCs, compressed ${compression} times: ${formatCount(records)} records, ${formatCount(counts.get('yield') ?? 0)} yields.
Core time that the policy allows: ${(allowedMs / 3_600_000).toFixed(1)} hours
Became stored outcomes: ${percent(stored)} (goal: at least ${percent(goals.stored)})
Computed twice: ${percent(twice)} (goal: at most ${percent(goals.twice)})`);
  return stored >= goals.stored && twice <= goals.twice;
}
