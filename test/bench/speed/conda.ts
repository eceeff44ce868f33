// Python's start from a toolkit in the sandbox, beside an ordinary conda environment of the same packages.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { idlegridBin } from '../../support/processes.ts';
import { median } from './meter.ts';
import { installed, Stage } from './stage.ts';

const rounds = Number(process.env.BENCH_ROUNDS ?? 3);
const timer = `import subprocess, sys, time
for _ in range(15):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import numpy"], check=True)
    print(1000 * (time.perf_counter() - start))`;

export async function benchConda() {
  if (!installed('micromamba')) return;
  await using stage = new Stage();
  await stage.startGrid(1);
  // Both sides get one thread, since numpy starts all that it may as it loads.
  Object.assign(stage.env, {
    XDG_CACHE_HOME: stage.dir,
    MAMBA_ROOT_PREFIX: join(stage.dir, 'mamba'),
    OMP_NUM_THREADS: '1',
  });
  writeFileSync(join(stage.dir, 'timer.py'), timer);
  const job = ['--conda', 'python numpy', '--range', '1..1', '--file', 'timer.py', '--force', '--output', 'times/{}'];
  const runGrid = async (...command: string[]) => {
    const start = performance.now();
    await stage.node(idlegridBin, 'run', ...job, '--', ...command);
    return ((performance.now() - start) / 1000).toFixed(2);
  };
  const start = ['python', '-c', 'import numpy'];
  console.log(`A job of one record: ${await runGrid(...start)} s with its build, then ${await runGrid(...start)} s.`);
  await stage.run([
    'micromamba',
    'create',
    '--yes',
    '--no-rc',
    '-p',
    './plain',
    '-c',
    'conda-forge',
    'python',
    'numpy',
  ]);

  const [inside, outside]: [number[], number[]] = [[], []];
  // The first start of each round fills the caches.
  const timesIn = (text: string) => text.trim().split('\n').slice(1).map(Number);
  for (let round = 0; round < rounds; round++) {
    await runGrid('python', 'timer.py');
    inside.push(...timesIn(readFileSync(join(stage.dir, 'times/1'), 'utf8')));
    outside.push(...timesIn(await stage.run([join(stage.dir, 'plain/bin/python'), 'timer.py'])));
  }
  console.log(
    `python -c "import numpy": ${median(inside).toFixed(1)} ms in the sandbox, ${median(outside).toFixed(1)} ms outside. ` +
      `Ratio ${(median(inside) / median(outside)).toFixed(2)} (goal: at most 1.3).`,
  );
}
