import { stat } from 'node:fs/promises';
import { countOf } from '@idlegrid/basics';
import { configuredLink } from '@idlegrid/endpoint';
import { expandInputs, InputGuard, isGlob, Pattern, readInputs } from '@idlegrid/folders';
import { limits } from '@idlegrid/protocol';
import { readQuery, readRange } from '@idlegrid/records';
import { eachFile, Grid, map, remaining, type MapInput, type Workflow } from '@idlegrid/sdk';
import type { Command } from 'commander';
import { attend, uploadOf } from '../attend.ts';
import { connect } from '../connect.ts';
import { interruption, until, UsageError } from '../exit.ts';
import { readOptionsOf, sweepOf } from '../input.ts';
import { settingsOf } from '../job-flags.ts';
import { refuseFlags, whole } from '../options.ts';
import { checkRowsOutput, outputFolderOf } from '../output.ts';
import { showSending } from '../progress.ts';
import { taskArgumentOf, taskOf, type TaskArgument } from '../task-argument.ts';
import { print, say } from '../terminal.ts';
import { addWorkFlags, checkInputFlags, checkOutputKind, type WorkFlags } from '../work-flags.ts';

interface RunFlags extends WorkFlags {
  local?: boolean;
  slots?: number;
  detach?: boolean;
}

const examples = `
Examples:
  idlegrid run --each 'photos/**/*.jpg' --output 'small/{dir}/{stem}.webp' -- convert {in} -resize 400x {out}
  idlegrid run --each scans --output 'text/{path}.txt' -- pdftotext {in} -
  idlegrid run --sweep rate=0.1,0.2 --sweep seed=1..100 --file model.R --output runs.csv -- Rscript model.R {rate} {seed}
  idlegrid run clean.ts --input people.csv --output clean.csv
  idlegrid run simulate.ts --range 1..10000 --param years=30 --output runs.jsonl
  idlegrid run --exec "python3 score.py" --file score.py --input texts.jsonl --output scores.jsonl

All after -- is a command, which is started for each record, with no shell. In it:
  {in} {out}                   where it reads its file, and writes its output
  {path} {dir} {name} {stem}   the file below the folder: a/b.jpg, a, b.jpg, b
  {} {COLUMN}                  the record itself; a row's field. {{ and }} are braces
An --output with placeholders is a file for each record or, ending in /, a folder.
The same command again then does only what is missing or has changed.

A module's default export takes a record and returns its result, or undefined to skip it.
Every task runs in a sandbox, and sees none of your files but those that --file sends.
Records that fail go to OUTPUT.rejects.jsonl, or to .idlegrid/rejects.jsonl beside output files.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 done with rejected records.`;

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .description('run a command or a module over files, rows or numbers')
    .usage('[options] [module | -- command...]')
    .option('--local', 'run on this machine, as happens when no coordinator is configured')
    .option('--slots <n>', 'how many cores a local run uses (default: all)', whole(1, limits.slotsPerAgent))
    .option('--detach', "upload the records, print the job's id and return")
    .addHelpText('after', examples)
    .action(run);
  addWorkFlags(command);
}

async function run(operands: string[], flags: RunFlags): Promise<void> {
  const link = flags.local ? undefined : await configuredLink();
  const local = link === undefined;
  const task = taskArgumentOf(operands, flags);
  const folder = outputFolderOf(flags);
  if (folder === undefined && flags.table === undefined) flags.output &&= flags.output.replace(/([{}])\1/g, '$1');
  checkInputFlags(flags);
  checkOutputKind(flags, task, folder !== undefined);
  if (folder === undefined) await checkRowsPlace(flags);
  checkPlace(flags, local);

  // A local grid starts while the task is bundled. Should that fail, the grid ends with this process.
  const start = (): Promise<Grid> => (local ? Grid.local({ slots: flags.slots }) : connect(link));
  const [workflow, early] = await Promise.all([
    workflowOf(task, { ...flags, local }, folder !== undefined),
    folder === undefined ? start() : undefined,
  ]);
  if (flags.limit) say(`This is a trial of the first ${countOf(flags.limit, 'record')}. For all, leave out --limit.`);
  if (!workflow) return;
  const grid = early ?? (await start());
  if (local && !flags.local) say('No coordinator is configured, so this runs on this machine.');
  if (local && flags.pool) say('A local run has no pools, so --pool is ignored.');

  const interrupted = interruption();
  const over = new AbortController();
  try {
    const job = await until(
      interrupted,
      grid.submit(workflow, { signal: AbortSignal.any([interrupted, over.signal]), onNote: say }),
    );
    const leftOut = !local && (await until(interrupted, job.status())).leftOut;
    if (leftOut) say(leftOut);
    if (flags.detach) {
      void showSending(job, over.signal);
      await uploadOf(job);
      over.abort();
      return print(job.id);
    }
    if (!local) say(`Job ${job.id} is submitted.`);
    await attend(
      grid,
      job,
      {
        ...flags,
        output: folder ?? flags.output,
        local,
        givesFiles: folder !== undefined,
        task,
        run: process.argv.slice(2),
      },
      interrupted,
    );
  } finally {
    over.abort();
    await grid.close();
  }
}

/** Nothing where every output is up to date. */
async function workflowOf(argument: TaskArgument, flags: RunFlags, givesFiles: boolean): Promise<Workflow | undefined> {
  const [task, input] = await Promise.all([taskOf(argument), openInput(flags), givesFiles || checkRowsOutput(flags)]);
  const whole = map(task, input).with({ ...settingsOf(flags), ...(flags.local && { pool: undefined }) });
  if (!givesFiles) return whole;
  const { workflow, upToDate } = await remaining(whole.with({ output: flags.output }), {
    force: flags.force,
    onNote: say,
  });
  if (upToDate === 0 && !workflow) say('Nothing to do: the input has no records.');
  else if (!workflow) say(`Nothing to do: ${countOf(upToDate, 'record')} up to date. --force does them again.`);
  return workflow;
}

async function openInput(flags: RunFlags): Promise<MapInput<unknown>> {
  const { each, sweep, range, input, query } = flags;
  if (each) return eachFile(...each);
  if (sweep) return sweepOf(sweep);
  const records =
    range !== undefined
      ? readRange(range)
      : await (query === undefined ? readInputs(input!, readOptionsOf(flags)) : readQuery(input![0]!, query));
  return { from: 'reader', open: () => Promise.resolve(records), paths: query === undefined ? input : undefined };
}

async function checkRowsPlace(flags: RunFlags): Promise<void> {
  const { each, input, output, detach } = flags;
  if (detach && output !== undefined) {
    throw new UsageError('--detach writes no output. Get it later with "idlegrid wait ID --output FILE".');
  }
  if (!detach && output === undefined) {
    throw new UsageError('Say where the results go: --output FILE, or --output - for standard output.');
  }
  if (output === undefined || flags.table !== undefined) return;
  const inputs = flags.query === undefined ? (input ?? []) : [];
  const guard = new InputGuard();
  for (const text of each ?? []) guard.addPattern(new Pattern(text));
  for (const text of inputs.filter(isGlob)) guard.addInput(text);
  guard.checkFile(output);
  for (const path of expandInputs(inputs).paths) {
    if (await isSameFile(path, output))
      throw new UsageError(`The output would replace the input, ${path}. Give it another name.`);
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
