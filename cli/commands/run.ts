import { stat } from 'node:fs/promises';
import { isUrl } from '@idlegrid/basics/urls';
import { configuredLink } from '@idlegrid/endpoint';
import { limits } from '@idlegrid/protocol';
import { isDatabaseUrl, readFile, readQuery, readRange, type Records } from '@idlegrid/records';
import { Grid, map } from '@idlegrid/sdk';
import type { Command } from 'commander';
import { attend, uploadOf } from '../attend.ts';
import { connect } from '../connect.ts';
import { interruption, until, UsageError } from '../exit.ts';
import { addReadOptions, mayReadTable, readOptionsOf, refuseReadFlags, type ReadFlags } from '../input.ts';
import { addJobFlags, settingsOf, type JobFlags } from '../job-flags.ts';
import { databaseSchemes, refuseFlags, valued, whole } from '../options.ts';
import { addOutputOptions, checkOutputFlags, refuseNoHeader, writesDelimited, type OutputFlags } from '../output.ts';
import { checkTaskArgument, execOption, taskOf, warnOfUnsentFile } from '../task-argument.ts';
import { print, say } from '../terminal.ts';

interface RunFlags extends JobFlags, ReadFlags, OutputFlags {
  exec?: string;
  input?: string;
  query?: string;
  range?: Records;
  local?: boolean;
  slots?: number;
  detach?: boolean;
}

const examples = `
Examples:
  idlegrid run clean.ts --input people.csv --output clean.csv
  idlegrid run simulate.ts --range 1..10000 --param years=30 --output runs.jsonl
  idlegrid run --exec "python3 score.py" --file score.py --input texts.jsonl --output scores.jsonl

A task is a module whose default export takes a record and returns its result, or
undefined to skip it. Records that throw go to OUTPUT.rejects.jsonl. It runs in a
sandbox, and sees none of your files but those that --file sends.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 done with rejected records.`;

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .description('run a task over every record of a file')
    .argument('[task]', 'a .ts, .js or .mjs file')
    .option(...execOption)
    .option('-i, --input <file>', 'CSV, TSV, JSON Lines or text, also gzipped; - for standard input')
    .option('--query <sql>', 'the rows to read, where --input is a postgres://, mysql:// or sqlite: URL')
    .option('--range <a..b>', 'the whole numbers from a to b as the records', valued<Records>(readRange))
    .option('-o, --output <file>', 'where the results go, in input order; - for standard output')
    .option('--local', 'run on this machine, as happens when no coordinator is configured')
    .option('--slots <n>', 'how many cores a local run uses (default: all)', whole(1, limits.slotsPerAgent))
    .option('--detach', "upload the records, print the job's id and return")
    .addHelpText('after', examples)
    .action(run);
  for (const add of [addJobFlags, addReadOptions, addOutputOptions]) add(command);
}

async function run(path: string | undefined, flags: RunFlags): Promise<void> {
  const link = flags.local ? undefined : await configuredLink();
  const local = link === undefined;
  checkTaskArgument(path, flags);
  await checkInputAndOutput(flags);
  checkPlace(flags, local);
  warnOfUnsentFile(flags);

  // A local grid starts while the task is bundled. Should that fail, the grid ends with this process.
  const [task, records, , grid] = await Promise.all([
    taskOf(path, flags.exec),
    openInput(flags),
    checkOutputFlags(flags),
    local ? Grid.local({ slots: flags.slots }) : connect(link),
  ]);
  if (local && !flags.local) say('No coordinator is configured, so this runs on this machine.');
  if (local && flags.pool) say('A local run has no pools, so --pool is ignored.');
  const settings = { ...settingsOf(flags), ...(local && { pool: undefined }) };
  const workflow = map(task, { from: 'reader', open: () => Promise.resolve(records) }).with(settings);

  const interrupted = interruption();
  const over = new AbortController();
  try {
    const job = await until(
      interrupted,
      grid.submit(workflow, { signal: AbortSignal.any([interrupted, over.signal]), onNote: say }),
    );
    if (flags.detach) return print(await uploadOf(job).then(() => job.id));
    if (!local) say(`Job ${job.id} is submitted.`);
    await attend(grid, job, { ...flags, local }, interrupted);
  } finally {
    over.abort();
    await grid.close();
  }
}

async function openInput(flags: RunFlags): Promise<Records> {
  if (flags.range) return flags.range;
  return flags.query === undefined
    ? readFile(flags.input!, readOptionsOf(flags))
    : readQuery(flags.input!, flags.query);
}

async function checkInputAndOutput(flags: RunFlags): Promise<void> {
  const { input, query, range, output, detach } = flags;
  if ((input === undefined) === (range === undefined)) {
    throw new UsageError('Give one input: --input FILE, or --range A..B.');
  }
  if (isDatabaseUrl(input ?? '') !== (query !== undefined)) {
    throw new UsageError(`--query goes with an --input that starts with ${databaseSchemes}.`);
  }
  if (detach && output !== undefined) {
    throw new UsageError('--detach writes no output. Get it later with "idlegrid wait ID --output FILE".');
  }
  if (!detach && output === undefined) {
    throw new UsageError('Say where the results go: --output FILE, or --output - for standard output.');
  }
  const file = query === undefined ? input : undefined;
  if (file === undefined) refuseReadFlags(flags);
  else if (isUrl(file)) throw new UsageError(`--input takes a file, or a URL that starts with ${databaseSchemes}.`);
  if (!(file !== undefined && mayReadTable(file, flags)) && !writesDelimited(flags, query !== undefined))
    refuseNoHeader(flags);
  if (input && output && (await isSameFile(input, output))) {
    throw new UsageError(`The output would replace the input, ${input}. Give it another name.`);
  }
}

/** Some flags need a coordinator, and one needs a local grid. */
function checkPlace({ detach, retain, slots, verify, network }: RunFlags, local: boolean): void {
  if (detach && local) {
    throw new UsageError(
      '--detach needs a coordinator, since a local grid ends with this command. See "idlegrid login".',
    );
  }
  if (local) refuseFlags({ retain }, 'needs a coordinator, since a local run keeps nothing');
  if (verify && local) throw new UsageError('--verify needs other PCs to check with, and a local run has none.');
  if (verify && network)
    throw new UsageError('--verify would repeat what the task does on the network. Leave one out.');
  if (slots !== undefined && !local) throw new UsageError('--slots is for a local run. Add --local, or leave it out.');
}

async function isSameFile(...paths: [string, string]): Promise<boolean> {
  const [one, other] = await Promise.all(paths.map((path) => stat(path, { bigint: true }).catch(() => undefined)));
  return one?.isFile() === true && one.dev === other?.dev && one.ino === other.ino;
}
