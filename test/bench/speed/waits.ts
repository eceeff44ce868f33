// Two waits that users notice.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { idlegridBin } from '../../support/processes.ts';
import { interleave, measure, median } from './meter.ts';
import { installed, program, Stage } from './stage.ts';

export async function benchLocal() {
  await using stage = new Stage();
  writeFileSync(join(stage.dir, 'task.ts'), 'export default (n: number) => n * 2;');
  const run = () => stage.node(idlegridBin, 'run', 'task.ts', '--local', '--range', '1..10', '--output', 'out.jsonl');
  const runs = (await interleave(9, { local: () => measure(run) })).get('local')!;
  console.log(
    `idlegrid run --local on ten records, median of 9: ${median(runs.map(({ wallMs }) => wallMs)).toFixed(0)} ms (target 1000)`,
  );
}

export async function benchRecovery() {
  await using stage = new Stage();
  writeFileSync(join(stage.dir, 'task.ts'), 'export default () => new Promise(() => setInterval(() => {}, 1000));');
  await stage.startCoordinator();
  const first = await stage.startAgent('first', 1);
  const id = (await stage.node(idlegridBin, 'run', 'task.ts', '--range', '1..1', '--detach')).trim();
  const runsOn = async (name: string) => {
    while (!(await stage.api.call('getJob', { id })).chunks.some(({ agent, started }) => agent === name && started))
      await pause(10);
  };
  await runsOn('first');
  await stage.startAgent('second', 1);
  const { wallMs } = await measure(() => first.kill().then(() => runsOn('second')));
  console.log(`A killed worker's work runs elsewhere after (target 6 s):\n  idlegrid  ${(wallMs / 1000).toFixed(1)} s`);

  if (!installed('redis-server')) return;
  await stage.startRedis();
  const startWorker = () => stage.start([process.execPath, program('bullmq-worker.js'), 'endless']);
  const victim = startWorker();
  await victim.says(/working/);
  const heir = startWorker();
  await heir.says(/ready/);
  const peer = await measure(() => victim.kill().then(() => heir.says(/working/)));
  console.log(`  bullmq    ${(peer.wallMs / 1000).toFixed(1)} s`);
}
