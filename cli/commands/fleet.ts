import { formatCount } from '@idlegrid/basics';
import { Argument, Option, type Command } from 'commander';
import { connect } from '../connect.ts';
import { jsonOption, refuseJson, whole, type JsonFlag } from '../options.ts';
import { formatTime, printJson, printListing, printTable, say } from '../terminal.ts';

export function addFleetCommands(program: Command): void {
  program
    .command('fleet')
    .description('show the grid at a glance, or pause and resume every PC')
    .addArgument(new Argument('[action]', 'what to do').choices(['pause', 'resume']))
    .option(...jsonOption)
    .action((action: string | undefined, flags: JsonFlag) =>
      action ? pauseFleet(action === 'pause', flags) : showFleet(flags),
    );

  program
    .command('activity')
    .description('list the cores at work and the records done, over time')
    .addOption(new Option('--span <span>', 'how far back').choices(['day', 'week']).default('day'))
    .option(...jsonOption)
    .action(listActivity);

  program
    .command('audit')
    .description('list who submitted what code and who changed what, newest first')
    .option('--limit <n>', 'how many', whole(1, 1000), 50)
    .option('--before <number>', 'only those older than this entry', whole(0))
    .option(...jsonOption)
    .action(listAudit);
}

async function pauseFleet(paused: boolean, flags: JsonFlag): Promise<void> {
  refuseJson(flags);
  await (await connect()).request('pauseFleet', { body: { paused } });
  say(paused ? 'Every PC is paused, until "idlegrid fleet resume".' : 'The fleet may work again.');
}

async function showFleet({ json }: JsonFlag): Promise<void> {
  const fleet = await (await connect()).request('getFleet', {});
  if (json) return printJson(fleet);
  const agents = Object.entries(fleet.agents).map(([state, count]) => `${formatCount(count)} ${state}`);
  printTable([
    ['Fleet', fleet.paused ? 'paused' : 'on'],
    ['Agents', agents.join(', ')],
    ...(fleet.unapproved > 0 ? [['To approve', formatCount(fleet.unapproved)]] : []),
    ['Cores', `${formatCount(fleet.coresAtWork)} at work, of ${formatCount(fleet.slots)}`],
    ['Records/s', formatCount(fleet.recordsPerSecond)],
    ['Jobs', `${formatCount(fleet.unfinishedJobs)} unfinished`],
    ...fleet.warnings.map((warning) => ['Warning', warning]),
  ]);
}

async function listActivity(flags: JsonFlag & { span: 'day' | 'week' }): Promise<void> {
  printListing(
    await (await connect()).request('getActivity', { span: flags.span }),
    flags,
    {
      TIME: (step) => formatTime(step.at),
      CORES: (step) => step.coresAtWork.toFixed(1),
      'RECORDS/S': (step) => formatCount(step.recordsPerSecond),
    },
    'No activity has been recorded yet.',
  );
}

async function listAudit(flags: JsonFlag & { limit: number; before?: number }): Promise<void> {
  printListing(
    await (await connect()).request('listAudit', { limit: flags.limit, before: flags.before }),
    flags,
    {
      NUMBER: (entry) => entry.number,
      TIME: (entry) => formatTime(entry.at),
      WHO: (entry) => entry.who,
      ACTION: (entry) => entry.action,
      DETAIL: (entry) => entry.detail,
    },
    'The audit log is empty.',
  );
}
