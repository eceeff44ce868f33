import { loadWorkflow, map, serverFile, type Workflow } from '@idlegrid/sdk';
import type { Command } from 'commander';
import { connect } from '../connect.ts';
import { UsageError } from '../exit.ts';
import {
  addReadOptions,
  mayReadTable,
  readOptionsOf,
  refuseReadFlags,
  sweepOf,
  sweepOption,
  type ReadFlags,
} from '../input.ts';
import { addJobFlags, settingsOf, type JobFlags } from '../job-flags.ts';
import { jsonOption, refuseFlags, type JsonFlag } from '../options.ts';
import { refuseNoHeader } from '../output.ts';
import { execOption, taskArgumentOf, taskOf, type TaskArgument } from '../task-argument.ts';
import { formatTime, printListing, say } from '../terminal.ts';

interface AddFlags extends JobFlags, ReadFlags {
  cron: string;
  overlap?: boolean;
  catchUp: boolean;
  exec?: string;
  input?: string;
  sweep?: Record<string, string>;
  output?: string;
}

const examples = `
Examples:
  idlegrid schedule add nightly clean.ts --cron "0 2 * * *" --input /srv/drop/people.csv
  idlegrid schedule add report report.ts --cron "30 6 * * mon-fri" --timezone Europe/Tirane
  idlegrid schedule add forecast --cron "0 3 * * *" --sweep seed=1..100 --file model.R -- Rscript model.R {seed}

--timezone is the zone of the pattern's times, and of the task's dates.
With --input or --sweep, each firing maps a task over those records, as run does.
Without them, the module's default export is a workflow, built from functions that the module exports:
  export default chain(map(clean, serverFile('/srv/drop/people.csv')), call(total));`;

export function addScheduleCommands(program: Command): void {
  const schedule = program.command('schedule').description('run jobs at set times');
  const add = schedule
    .command('add')
    .description('add or replace a schedule')
    .argument('<name>', 'what to call it')
    .usage('[options] <name> [module | -- command...]')
    .argument('[task...]', 'a .ts, .js or .mjs file or, after --, a program and its arguments')
    .requiredOption('--cron <pattern>', 'minute, hour, day, month and weekday; a sixth field in front is the second')
    .option(...execOption)
    .option('-i, --input <path>', 'a file on the coordinator, in a folder given to "serve --open-folder"')
    .addOption(sweepOption())
    .option('-o, --output <name>', "the file that each record gives, such as '{id}.png'; results fetches them")
    .option('--overlap', 'let a firing start while the one before it runs')
    .option('--no-catch-up', 'drop firings that were missed, instead of running once on return')
    .addHelpText('after', examples)
    .action(addSchedule);
  addReadOptions(addJobFlags(add));
  schedule
    .command('list')
    .description('list the schedules, each with its next firing and last job')
    .option(...jsonOption)
    .action(listSchedules);
  schedule
    .command('remove <name>')
    .description('remove a schedule; its jobs stay')
    .action(async (name: string) => {
      await (await connect()).unschedule(name);
      say(`The schedule ${name} is removed.`);
    });
}

async function addSchedule(name: string, operands: string[], flags: AddFlags): Promise<void> {
  const task = taskArgumentOf(operands, flags);
  const workflow = await ((flags.input ?? flags.sweep) === undefined
    ? exportedWorkflow(task, flags)
    : mapOf(task, flags));
  // The tasks get the schedule's zone anyway, unless the workflow has set its own.
  const settings = { ...settingsOf(flags), timezone: undefined };
  const { nextAt } = await (
    await connect()
  ).schedule(name, flags.cron, workflow.with(settings), { ...flags, onNote: say });
  say(`The schedule ${name} is set. It next fires at ${formatTime(nextAt)}.`);
}

async function mapOf(task: TaskArgument, flags: AddFlags): Promise<Workflow> {
  const { input, sweep, output } = flags;
  if (input !== undefined && sweep) throw new UsageError('Give one input: --input FILE, or --sweep NAME=VALUES.');
  const source = input === undefined ? sweepOf(sweep!) : serverFile(input, readOptionsOf(flags));
  if (input === undefined) refuseReadFlags(flags);
  if (input === undefined || !mayReadTable(input, flags)) refuseNoHeader(flags);
  return map(await taskOf(task), source).with({ output });
}

async function exportedWorkflow(task: TaskArgument, flags: AddFlags): Promise<Workflow> {
  if (!('path' in task))
    throw new UsageError(`${'exec' in task ? '--exec' : 'A command'} needs an --input or a --sweep to run over.`);
  const { path } = task;
  refuseFlags({ output: flags.output }, 'is for a map over an --input or a --sweep');
  refuseReadFlags(flags);
  refuseNoHeader(flags);
  const workflow = await loadWorkflow(path);
  if (workflow) return workflow;
  throw new UsageError(`The default export of ${path} is not a workflow. If it is a task, add --input.`);
}

async function listSchedules(flags: JsonFlag): Promise<void> {
  printListing(
    await (await connect()).schedules(),
    flags,
    {
      NAME: (each) => each.name,
      CRON: (each) => each.cron,
      TIMEZONE: (each) => each.timezone,
      NEXT: (each) => formatTime(each.nextAt),
      LAST: (each) => formatTime(each.lastAt),
      'LAST JOB': (each) => [each.lastJob ?? '-', each.lastState].filter(Boolean).join(' '),
    },
    'There are no schedules. Add one with "idlegrid schedule add".',
  );
}
