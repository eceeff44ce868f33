// Large files of each format, in and out of a running grid.
import { createHash } from 'node:crypto';
import { createWriteStream, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { readFile } from '@idlegrid/records';
import { duckdb } from '../../support/duckdb.ts';
import { idlegridBin } from '../../support/processes.ts';
import { partsOf, zipped } from '../../support/workbooks.ts';
import { describe, measure, sum } from './meter.ts';
import { Stage } from './stage.ts';

interface Trial {
  extension: string;
  /** It is measured at this size, and at a tenth of it. */
  rows: number;
  /** Writes the input, without Idlegrid's own writer. */
  make: (path: string, rows: number) => Promise<unknown>;
}

const trials: Record<string, Trial> = {
  xlsx: { extension: 'xlsx', rows: 1_000_000, make: makeWorkbook },
  parquet: {
    extension: 'parquet',
    rows: 10_000_000,
    make: (path, rows) => makeWithDuckdb(path, rows, 'FORMAT parquet'),
  },
  json: {
    extension: 'json',
    rows: 10_000_000,
    make: (path, rows) => makeWithDuckdb(path, rows, 'FORMAT json, ARRAY true'),
  },
};

const word = (n: number, salt: number) => (Math.imul(n + salt, 0x9e3779b1) >>> 0).toString(36);

/** As Excel saves it: six columns, with every text in the shared list. Two texts of each row are in no other. */
function makeWorkbook(path: string, rows: number) {
  const names = ['id', 'name', 'email', 'postcode', 'joined', 'balance'];
  const shared = (address: string, index: number) => `<c r="${address}" t="s"><v>${index}</v></c>`;
  function* texts() {
    for (const name of names) yield `<t>${name}</t>`;
    for (let n = 0; n < rows; n++) yield* [`<t>${word(n, 1)} ${word(n, 2)}</t>`, `<t>${word(n, 3)}@example.com</t>`];
  }
  function* sheet() {
    yield `<sheetData><row r="1">${names.map((_, n) => shared(`${'ABCDEF'[n]}1`, n)).join('')}</row>`;
    for (let n = 0, row = 2; n < rows; n++, row++) {
      yield (
        `<row r="${row}" spans="1:6"><c r="A${row}"><v>${n}</v></c>${shared(`B${row}`, 6 + 2 * n)}${shared(`C${row}`, 7 + 2 * n)}` +
        `<c r="D${row}" s="1"><v>${(n * 7919) % 100_000}</v></c><c r="E${row}" s="2"><v>${40_000 + (n % 5000)}</v></c>` +
        `<c r="F${row}"><v>${((n * 37) % 1_000_000) / 100}</v></c></row>`
      );
    }
    yield '</sheetData>';
  }
  return pipeline(
    zipped(partsOf({ sheets: { People: sheet() }, texts: texts(), formats: ['00000', 14] })),
    createWriteStream(path),
  );
}

/** The same six columns, with a decimal and a timestamp. */
async function makeWithDuckdb(path: string, rows: number, options: string) {
  await duckdb(`COPY (
    SELECT n AS id, md5(n::text)[:14] AS name, md5(n::text)[20:] || '@example.com' AS email, (n * 7919 % 100000)::int AS postcode,
      TIMESTAMP '2010-01-01' + to_seconds(n * 37) AS joined, (n * 37 % 1000000 / 100)::decimal(12, 2) AS balance
    FROM range(${rows}) AS numbers(n)
  ) TO '${path}' (${options})`);
}

/** The output must hold what the input held, row for row. */
async function requireSameRecords(input: string, output: string, rows: number) {
  const [before, after] = [await digestOf(input), await digestOf(output)];
  if (before.count !== rows || after.count !== rows || before.digest !== after.digest)
    throw new Error(`${output} does not hold the ${rows} records of ${input}.`);
}

async function digestOf(path: string) {
  const hash = createHash('sha256');
  let count = 0;
  for await (const block of (await readFile(path)).blocks) {
    hash.update(block.lines);
    count += block.count;
  }
  return { count, digest: hash.digest('hex') };
}

async function microsecondsPerRow({ extension, make }: Trial, rows: number) {
  await using stage = new Stage();
  const [input, output] = [join(stage.dir, `in.${extension}`), join(stage.dir, `out.${extension}`)];
  await make(input, rows);
  writeFileSync(join(stage.dir, 'task.mjs'), 'export default (record) => record;');
  await stage.startGrid(2);
  const { wallMs, cpuMsByRole, peakMegabytes } = await measure(() =>
    stage.node(idlegridBin, 'run', 'task.mjs', '--input', input, '--output', output),
  );
  await requireSameRecords(input, output, rows);
  const microseconds = (1000 * sum([...cpuMsByRole.values()])) / rows;
  const megabytes = (statSync(input).size / 2 ** 20).toFixed(0);
  console.log(
    `${extension}, ${rows.toLocaleString('en')} rows (${megabytes} MB) in and out: ${(wallMs / 1000).toFixed(1)} s, ${microseconds.toFixed(1)} µs of CPU a row`,
  );
  console.log(`  peak memory (target 400 MB): ${describe(peakMegabytes, 'MB', 20)}`);
  return microseconds;
}

export async function benchFormats(...chosen: string[]) {
  for (const name of chosen.length > 0 ? chosen : Object.keys(trials)) {
    const trial = trials[name];
    if (!trial) throw new Error(`There is no format ${name}. Choose from: ${Object.keys(trials).join(', ')}.`);
    const [small, large] = [
      await microsecondsPerRow(trial, trial.rows / 10),
      await microsecondsPerRow(trial, trial.rows),
    ];
    console.log(`  CPU a row at ten times the rows: ${(large / small).toFixed(2)} times (target 1.2)`);
  }
}
