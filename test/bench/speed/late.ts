// A few slow records among many instant ones, which chunks that were sized by the instant ones swallow whole.
// `late:end:4:program` runs one case: where the slow ones lie, the number of agents, and the kind of task.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { idlegridBin } from '../../support/processes.ts';
import { Stage } from './stage.ts';

const [instant, slow, slots] = [200_000, 120, 4];
const records = instant + slow;

/** The first slow record, and the step to each next one. */
const places: Record<string, [first: number, step: number]> = {
  start: [1, 1],
  middle: [instant / 2, 1],
  end: [instant + 1, 1],
  scattered: [800, Math.floor(records / slow)],
};

export async function benchLate(place?: string, agents?: string, kind?: string) {
  if (place && !Object.hasOwn(places, place))
    throw new Error(`There is no place ${place}. Choose from: ${Object.keys(places).join(', ')}.`);
  console.log(`${slow} records that wait 1 s among ${instant} instant ones, on ${slots} slots (target 45 s):`);
  for (const each of place ? [place] : Object.keys(places)) {
    for (const count of agents ? [Number(agents)] : [1, slots]) await runCase(each, count, kind === 'program');
  }
  if (!place) await runCase('middle', slots, true);
}

async function runCase(place: string, agents: number, isProgram: boolean) {
  await using stage = new Stage();
  await stage.startCoordinator();
  for (let number = 0; number < agents; number++) await stage.startAgent(`pc-${number}`, slots / agents);
  const [first, step] = places[place]!;
  // JavaScript and the shell read this alike.
  const isSlow = `n >= ${first} && n < ${first + slow * step} && (n - ${first}) % ${step} == 0`;
  writeFileSync(
    join(stage.dir, 'task.mjs'),
    `export default (n) => (${isSlow} ? new Promise((resolve) => setTimeout(resolve, 1000, n)) : n);`,
  );
  const task = isProgram
    ? ['--exec', `while read n; do [ $((${isSlow})) = 0 ] || sleep 1; echo $n; done`]
    : ['task.mjs'];

  const startMs = performance.now();
  await stage.node(idlegridBin, 'run', ...task, '--range', `1..${records}`, '--output', 'out.txt');
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1);
  const expected = Array.from({ length: records }, (_, index) => `${index + 1}\n`).join('');
  if (readFileSync(join(stage.dir, 'out.txt'), 'utf8') !== expected) throw new Error('The output is wrong.');
  console.log(`  ${seconds} s: ${place}, ${agents} × ${slots / agents} slots, ${isProgram ? 'a program' : 'a module'}`);
}
