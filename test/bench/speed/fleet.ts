// A large fleet: the real protocol over TLS, with simulated work.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { idlegridBin } from '../../support/processes.ts';
import { cpuOf, megabytesOf, quantile } from './meter.ts';
import { program, Stage } from './stage.ts';

const agents = 5000;
/** Each agent finishes a chunk in this long, which makes 1,000 a second. */
const chunkMs = 5000;
const measuredMs = 30_000;

export async function benchFleet() {
  await using stage = new Stage();
  await stage.startCoordinator();
  const fleet = stage.start([
    process.execPath,
    program('../../../support/pretend-fleet.ts'),
    String(agents),
    String(chunkMs),
  ]);
  await fleet.says(/connected/);
  writeFileSync(join(stage.dir, 'task.ts'), 'export default (n: number) => n;');
  const id = (await stage.node(idlegridBin, 'run', 'task.ts', '--range', '1..20000000', '--detach')).trim();
  await pause(3 * chunkMs);

  const { pid } = stage.coordinator;
  const chunksSoFar = () => Number(/(\d+)\n$/.exec(fleet.stdout)![1]);
  const [cpuBeforeMs, chunksBefore, startMs] = [cpuOf(pid).ownMs, chunksSoFar(), performance.now()];
  const requests = [
    () => stage.api.call('getJob', { id }),
    () => stage.api.call('listJobs', {}),
    () => stage.api.call('getFleet', {}),
  ];
  const waitsMs = [];
  while (performance.now() - startMs < measuredMs) {
    const askedMs = performance.now();
    await requests[waitsMs.length % requests.length]!();
    waitsMs.push(performance.now() - askedMs);
    await pause(50);
  }
  const passedMs = performance.now() - startMs;
  const { offline } = (await stage.api.call('getFleet', {})).agents;
  console.log(
    `${agents - offline} agents, ${((1000 * (chunksSoFar() - chunksBefore)) / passedMs).toFixed(0)} chunks finished a second. The coordinator:`,
  );
  console.log(
    `  ${((cpuOf(pid).ownMs - cpuBeforeMs) / passedMs).toFixed(2)} of a core (target 1), ${megabytesOf(pid).toFixed(0)} MB at its peak (target 400)`,
  );
  console.log(
    `  answers ${waitsMs.length} requests in ${quantile(waitsMs, 0.5).toFixed(0)} ms (median), ${quantile(waitsMs, 0.99).toFixed(0)} ms (p99; target 100)`,
  );
}
