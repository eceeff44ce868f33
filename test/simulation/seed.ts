// One seed: a compressed working day full of faults, then calm, in which everything must finish.
import { readerOf } from '../../coordinator/api/reach.ts';
import { stepLimits } from '../../coordinator/common/batch.ts';
import { reasonFor } from '../../coordinator/views/reasons.ts';
import { Audit } from './audit.ts';
import { Authors } from './authors.ts';
import { faultsOf, makeUpTerms } from './faults.ts';
import { attend, openOffice, teams, type Office } from './office.ts';
import type { Build } from './pc.ts';
import { hasNeeds } from './plans.ts';
import { writePolicy } from './policies.ts';
import { token } from './server.ts';
import { Verdict } from './verdict.ts';
import { World } from './world.ts';

const GB = 2 ** 30;
const dayMs = { usual: 30_000, withLongRecords: 90_000 };
const finishWithinMs = 900_000;
const tinySteps = { rows: 2, bytes: 1 };

const hasTeams = ({ seed }: World): boolean => seed % 11 < 4;

export async function runSeed(seed: number, trace?: (line: string) => void): Promise<World> {
  const world = new World(seed, trace);
  if (seed % 8 === 0) world.answerLossShare = 0.2;
  world.hasLongRecords = seed % 5 === 0;
  await using parts = new AsyncDisposableStack();
  // With such small steps, an ordinary workflow takes the paths of one with 100,000 jobs.
  const usualLimits = { ...stepLimits };
  if (seed % 3 === 0) Object.assign(stepLimits, tinySteps);
  parts.defer(() => void Object.assign(stepLimits, usualLimits));
  await world.play(async () => {
    const { random } = world;
    const builds = random.some(2, 5, (place) => makeUpBuild(world, place));
    const office = parts.use(await openOffice(world, builds, makeUpTerms(world), random.pick([2, 30, 150])));
    const authors = new Authors(world, office.server);
    const audit = new Audit(world, office);
    office.server.onCommit = (grid) => audit.checkCommit(grid);
    office.server.onLoss = () => audit.checkDatabase();

    await storm(world, office, authors);
    await calm(world, office);
    await audit.checkNothingIsLeft();
    await audit.checkOrders();
    await new Verdict(world, office, authors, await audit.checkDatabase()).check();
    await shutDown(world, office);
  });
  return world;
}

/** The first two PCs fit every job and have no defect, so that everything can finish. */
function makeUpBuild(world: World, place: number): Build {
  const { random } = world;
  const build = {
    cores: random.pick([1, 2, 2, 4]),
    memoryBytes: random.pick(place < 2 ? [6, 16] : [4, 8]) * GB,
    speed: random.pick([0.6, 1, 3]),
    latencyMs: random.pick([1, 10, 120]),
    dedicated: random.chance(0.2),
  };
  if (!hasNeeds(world)) return build;
  // Half of their cores are still enough for a wide record.
  if (place < 2) return { ...build, cores: random.pick([4, 5, 6]) };
  const lacks = random.chance(0.5) ? ['tool'] : [];
  // PCs of another system cannot convict one that miscalculates, so there is one at most.
  const os = place === 3 ? 'Windows_NT' : 'Linux';
  return { ...build, os, lacks, diskBytes: random.pick([20, 50, 100]) * GB };
}

async function storm(world: World, office: Office, authors: Authors): Promise<void> {
  const { random, timeline } = world;
  const { pcs } = office;
  const stormMs = world.hasLongRecords ? dayMs.withLongRecords : dayMs.usual;
  if (pcs[2] && random.chance(0.6)) pcs[2].defect = 'miscalculates';
  if (pcs[3] && random.chance(0.8)) pcs[3].defect = random.pick(['throws', 'crashes', 'starts nothing'] as const);
  for (const { name, build, defect } of pcs) world.trace?.(`${name} ${JSON.stringify({ ...build, defect })}`);

  const within = (ms: number, action: () => unknown) => timeline.sleep(random.between(0, ms)).then(action);
  // Each seed has a mix of its own, because faults that always come together hide each other's effects.
  const faults = Object.entries(faultsOf(world, office, authors)).filter(() => random.chance(0.5));
  const strike = () => {
    const [[name, fault], pc] = [random.pick(faults), random.pick(pcs)];
    world.note(name, pc.name);
    return fault(pc);
  };
  const team = () => (hasTeams(world) ? random.pick(teams) : undefined);
  const submit = () => authors.submit(authors.planner.root('author'), random.between(10, 100), 3000, team());
  const reshare = () =>
    office.server.request(({ jobs }) => jobs.teams.change(random.pick(teams), { share: random.pick([1, 2, 1000]) }));
  const calendar = { hourMs: stormMs / 20, fromHour: 3, toHour: 23 };
  await Promise.all([
    ...pcs.map((pc) => attend(world, pc, calendar)),
    ...random.some(2, 4, (place) => within(place === 0 ? 2000 : 0.6 * stormMs, submit)),
    ...random.some(3, 25, () => within(stormMs, strike)),
    ...(hasTeams(world) ? random.some(1, 3, () => within(stormMs, reshare)) : []),
    random.chance(0.2) && authors.scheduleFor(stormMs),
    world.hasLongRecords && within(10_000, () => authors.submit(authors.planner.longWork(), 0, 0, team())),
    world.answerLossShare > 0 && authors.submit(authors.planner.slowMap(), 0, 0),
    stepLimits.rows === tinySteps.rows && authors.steerWideWorkflow(),
    timeline.sleep(stormMs),
  ]);
}

/** Clocks are set right and the window opens. PCs keep their defects. */
async function calm(world: World, { server, pcs }: Office): Promise<void> {
  const { timeline } = world;
  world.note('calm');
  world.isCalm = true;
  server.commitFault = undefined;
  for (const machine of [server, ...pcs]) machine.clockAheadMs = 0;
  const hold = world.hasLongRecords ? { forMs: 600_000, memoryBytes: 4 * GB } : undefined;
  const text = writePolicy(world, { idleAfterMs: 1000, coresPercent: 100, hold });
  await server.request((grid) => grid.fleet.applyPolicy({ text }, token.name));

  const { grid } = server.writer;
  const endMs = timeline.nowMs + finishWithinMs;
  while (grid.jobs.unfinished.size > 0 && timeline.nowMs < endMs) await timeline.sleep(500);
  const stuck = [...grid.jobs.unfinished.values()].findLast(({ state }) => state === 'active');
  if (stuck)
    world.fail(
      `The ${stuck.kind} ${stuck.id} (${stuck.name}) never ends. It says: ${reasonFor(grid, stuck, readerOf(token))}`,
    );

  // A dead connection is found out within this time.
  const isAtRest = () =>
    !server.writer.grid.isBehind && pcs.every(({ agent, outbox }) => agent.status.chunks === 0 && outbox.size === 0);
  for (let waits = 0; waits < 60 && (waits === 0 || !isAtRest()); waits++) await timeline.sleep(500);
  await server.request(() => {}); // The last step is committed before this is answered.
}

async function shutDown(world: World, { server, pcs }: Office): Promise<void> {
  await Promise.all(pcs.map((pc) => pc.stop()));
  await world.timeline.sleep(1000);
  await server.writer.stop();
  // The longest timer that may outlast a stop is the wait for the hello of a dead connection.
  await world.timeline.sleep(11_000);
  for (const { process, name } of [{ process: server.process, name: 'the coordinator' }, ...pcs])
    if (world.timeline.timersOf(process) > 0) world.fail(`A timer of ${name} outlives its stop.`);
}
