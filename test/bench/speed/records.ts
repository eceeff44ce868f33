// Files of records, from file to file.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { idlegridBin } from '../../support/processes.ts';
import { describe, interleave, measure, median, type Measurement } from './meter.ts';
import { burn } from './programs/burn.js';
import { installed, program, Stage } from './stage.ts';

const rounds = Number(process.env.BENCH_ROUNDS ?? 3);

/** Six columns and about 90 bytes a row, with a quoted comma in every tenth. */
function* people(first: number, end: number) {
  yield 'id,name,email,address,postcode,joined\n';
  for (let start = first; start < end; start += 1000) {
    let text = '';
    for (let n = start; n < Math.min(end, start + 1000); n++) {
      const word = (salt: number) => (Math.imul(n + salt, 0x9e3779b1) >>> 0).toString(36);
      const address = n % 10 === 0 ? `"flat ${n % 40}, ${word(3)} road"` : `${n % 300} ${word(3)} street`;
      text += `${String(n).padStart(8, '0')},${word(1)} ${word(2)},${word(1)}@example.com,${address},${word(4).toUpperCase()},2020-01-${10 + (n % 19)}\n`;
    }
    yield text;
  }
}

const writePeople = (stage: Stage, name: string, first: number, end: number) =>
  pipeline(people(first, end), createWriteStream(join(stage.dir, name)));

/** Writes the task that every contestant runs, made to take this long on this machine. */
function writeTask(stage: Stage, microseconds: number) {
  const timeMs = () => {
    const startMs = performance.now();
    for (let call = 0; call < 2000; call++) burn(call, 500);
    return performance.now() - startMs;
  };
  const steps = Math.round((microseconds * 2 * 500) / Math.min(...Array.from({ length: 20 }, timeMs)));
  writeFileSync(
    join(stage.dir, 'task.mjs'),
    `${burn.toString()}
    export default (person) => ({ ...person, address: person.address.toUpperCase(), score: burn(person.name.length, ${steps}) });`,
  );
}

const runGrid = (stage: Stage, input = 'people.csv') =>
  stage.node(idlegridBin, 'run', 'task.mjs', '--input', input, '--output', 'idlegrid.csv');

async function requireSameOutputs(stage: Stage, names: string[]) {
  const digests = new Set<string>();
  for (const name of names) {
    const hash = createHash('sha256');
    await pipeline(createReadStream(join(stage.dir, `${name}.csv`)), hash);
    digests.add(hash.digest('hex'));
  }
  if (digests.size !== 1) throw new Error(`The outputs of ${names.join(', ')} differ.`);
}

/** The contestants for a file, each writing NAME.csv. Their servers and workers are started first. */
async function contestantsOn(stage: Stage) {
  const [hasRedis, hasParallel] = [installed('redis-server'), installed('parallel')];
  await stage.startGrid(2);
  if (hasRedis)
    await stage.startRedis().then(() => Promise.all([stage.startWorker('rows'), stage.startWorker('rows')]));
  const plain = `"${process.execPath}" "${program('plain.js')}"`;
  const parallel = `parallel --will-cite --pipe --csv --header : --keep-order -j2 --block "$0" '${plain} - -' <people.csv | awk 'NR == 1 || !/^id,/' >parallel.csv`;
  const timed = (work: () => Promise<unknown>) => () => measure(work);
  return (rowsPerJob: number, block: string) => ({
    plain: timed(() => stage.node(program('plain.js'), 'people.csv', 'plain.csv')),
    idlegrid: timed(() => runGrid(stage)),
    bullmq: hasRedis
      ? timed(() => stage.node(program('bullmq-rows.js'), 'people.csv', 'bullmq.csv', String(rowsPerJob)))
      : undefined,
    parallel: hasParallel ? timed(() => stage.run(['sh', '-c', parallel, block])) : undefined,
  });
}

function ratiosTo(base: Measurement[], other: Measurement[], key: 'cpuMs' | 'wallMs') {
  return other.map((each, round) => each[key] / base[round]![key]);
}

const spread = (values: number[]) =>
  `${median(values).toFixed(2)} (${values.map((value) => value.toFixed(2)).join(', ')})`;

export async function benchRecords() {
  await using stage = new Stage();
  await writePeople(stage, 'people.csv', 0, 1_000_000);
  writeTask(stage, 20);
  const results = await interleave(rounds, (await contestantsOn(stage))(1000, '4M'));
  await requireSameOutputs(stage, [...results.keys()]);
  const plain = results.get('plain')!;
  console.log(
    `A million records of 20 µs. CPU against a plain script's ${(median(plain.map(({ cpuMs }) => cpuMs)) / 1000).toFixed(1)} s (target 1.10):`,
  );
  for (const [name, runs] of results)
    if (runs !== plain) console.log(`  ${name.padEnd(10)}${spread(ratiosTo(plain, runs, 'cpuMs'))}`);
  console.log(`  of which: ${describe(results.get('idlegrid')!.at(-1)!.cpuMsByRole, 'ms', 50)}`);
}

export async function benchSpeedUp() {
  await using stage = new Stage();
  await writePeople(stage, 'people.csv', 0, 20_000);
  await writePeople(stage, 'half-0.csv', 0, 10_000);
  await writePeople(stage, 'half-1.csv', 10_000, 20_000);
  writeTask(stage, 1000);
  const halves = () =>
    Promise.all([0, 1].map((half) => stage.node(program('plain.js'), `half-${half}.csv`, `out-${half}.csv`)));
  const { idlegrid, ...others } = (await contestantsOn(stage))(100, '128K');
  // A comment makes the code new, so that each round pays for its upload and for cold runners.
  const cold = () => (writeFileSync(join(stage.dir, 'task.mjs'), `\n//! ${Date.now()}`, { flag: 'a' }), idlegrid());
  const results = await interleave(rounds, { ...others, idlegrid: cold, 'two plain': () => measure(halves) });
  await requireSameOutputs(
    stage,
    [...results.keys()].filter((name) => name !== 'two plain'),
  );
  const plain = results.get('plain')!;
  console.log('20,000 records of 1 ms. Speed-up on 2 cores, start-up included (target 1.9):');
  for (const [name, runs] of results)
    if (runs !== plain) console.log(`  ${name.padEnd(10)}${spread(ratiosTo(runs, plain, 'wallMs'))}`);
}

export async function benchScale() {
  const microseconds = [];
  for (const records of [1_000_000, 10_000_000]) {
    await using stage = new Stage();
    await writePeople(stage, 'people.csv', 0, records);
    writeTask(stage, 0);
    await stage.startGrid(2);
    const { cpuMs, peakMegabytes } = await measure(() => runGrid(stage));
    microseconds.push((1000 * cpuMs) / records);
    console.log(`${records / 1e6} million records of no work: ${microseconds.at(-1)!.toFixed(2)} µs of CPU each`);
    console.log(`  peak memory (target 300 MB): ${describe(peakMegabytes, 'MB', 20)}`);
  }
  console.log(
    `Time per record at ten times the records: ${(microseconds[1]! / microseconds[0]!).toFixed(2)} times (target 1.2)`,
  );
}
