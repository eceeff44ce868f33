import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { GridError, messageOf, parseDuration } from '@idlegrid/basics';
import { map, serverFile, type Workflow } from '@idlegrid/sdk';
import { bundleModule } from '@idlegrid/sdk/bundle';
import { adoptExports } from '@idlegrid/sdk/loaded-tasks';
import { isWorkflow } from '@idlegrid/sdk/workflow';
import type { Command } from 'commander';
import { connect } from '../connect.ts';
import { UsageError } from '../exit.ts';
import { addJobOptions, addReadOptions, jsonOption, readOptionsOf, settingsOf, valued } from '../options.ts';
import type { JobFlags, JsonFlag, ReadFlags } from '../options.ts';
import { checkTaskArgument, taskOf, warnOfUnsentFile } from '../task-argument.ts';
import { formatTime, printListing, say } from '../terminal.ts';

interface AddFlags extends JobFlags, ReadFlags {
  cron: string;
  timezone?: string;
  overlap?: boolean;
  catchUp: boolean;
  exec?: string;
  input?: string;
}

const examples = `
Examples:
  idlegrid schedule add nightly clean.ts --cron "0 2 * * *" --input /srv/drop/people.csv
  idlegrid schedule add report report.ts --cron "30 6 * * mon-fri" --timezone Europe/Tirane

With --input, the module's default export is a task, and each firing maps it over that file.
Without it, the default export is a workflow, built from functions that the module exports:
  export default chain(map(clean, serverFile('/srv/drop/people.csv')), call(total));`;

export function addScheduleCommands(program: Command): void {
  const schedule = program.command('schedule').description('run jobs at set times');
  const add = schedule
    .command('add')
    .description('add or replace a schedule')
    .argument('<name>', 'what to call it')
    .argument('[module]', 'a .ts, .js or .mjs file')
    .requiredOption('--cron <pattern>', 'minute, hour, day, month and weekday; a sixth field in front is the second')
    .option('--timezone <zone>', "such as Europe/Tirane (default: this machine's)")
    .option('--exec <command>', 'a program as the task')
    .option('-i, --input <path>', 'a file on the coordinator, in a folder given to "serve --open-folder"')
    .option('--overlap', 'let a firing start while the one before it runs')
    .option('--no-catch-up', 'drop firings that were missed, instead of running once on return')
    .option('--retain <how>', 'keep, archive, or a duration after which each job is deleted', valued<string>(retention))
    .addHelpText('after', examples)
    .action(addSchedule);
  addReadOptions(addJobOptions(add));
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

function retention(text: string): string {
  if (text !== 'keep' && text !== 'archive') parseDuration(text);
  return text;
}

async function addSchedule(name: string, path: string | undefined, flags: AddFlags): Promise<void> {
  const { cron, exec, input, retain } = flags;
  checkTaskArgument(path, exec);
  if (input === undefined && path === undefined) throw new UsageError('--exec needs an --input to run over.');
  warnOfUnsentFile(flags);
  const grid = await connect();
  const workflow =
    input === undefined
      ? await exportedWorkflow(path!)
      : map(await taskOf(path, exec), serverFile(input, readOptionsOf(flags)));
  const { nextAt } = await grid.schedule(name, cron, workflow.with({ ...settingsOf(flags), retain }), flags);
  say(`The schedule ${name} is set. It next fires at ${formatTime(nextAt)}.`);
}

/** Imports the bundle and not the source, so that the module loads here just as it will on a PC. */
async function exportedWorkflow(path: string): Promise<Workflow> {
  const bundle = await bundleModule(path);
  const folder = await mkdtemp(join(tmpdir(), 'idlegrid-'));
  const file = join(folder, 'workflow.mjs');
  let namespace: Record<string, unknown>;
  try {
    await writeFile(file, bundle.code);
    namespace = (await import(pathToFileURL(file).href)) as Record<string, unknown>;
  } catch (error) {
    throw new GridError(`${path} fails to load: ${messageOf(error)}`);
  } finally {
    await rm(folder, { recursive: true });
  }
  adoptExports(bundle, namespace);
  if (isWorkflow(namespace.default)) return namespace.default as Workflow;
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
