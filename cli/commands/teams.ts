// The teams' shares and limits, and what they have used.
import { writeFile } from 'node:fs/promises';
import { formatCount, formatSize, parseSize } from '@idlegrid/basics';
import { Month, TeamTerms, UsageBy, type TeamSummary, type Usage } from '@idlegrid/protocol';
import { formatCoreHours, jobTitleOf, percentOfOffered, poolTitleOf, usageAsCsv, whyNoOffer } from '@idlegrid/protocol';
import { explainFileError } from '@idlegrid/records/file-errors';
import type { UsageOptions } from '@idlegrid/sdk';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { connect } from '../connect.ts';
import { jsonOption, teamName, valued, whole, withHome, type JsonFlag } from '../options.ts';
import { print, printJson, printListing, say } from '../terminal.ts';

type Row = Usage['rows'][number];

export function addTeamCommands(program: Command): void {
  program
    .command('teams')
    .description("list each team's share, the cores that it has now, and what it stores")
    .option(...jsonOption)
    .action(async (flags: JsonFlag) => printTeams(await (await connect()).teams(), flags));

  const { minValue, maxValue } = TeamTerms.shape.share;
  program
    .command('team')
    .description('show a team, or set its share of the grid or its limit on stored bytes')
    .argument('<name>', 'the team', teamName)
    .option('--share <n>', 'its weight among the busy teams (at first: 1)', whole(minValue!, maxValue!))
    .option(
      '--max-stored <size>',
      'the most that it may store, such as 50GB, or "none"',
      valued<number | 'none'>(sizeOrNone),
    )
    .option(...jsonOption)
    .action(changeTeam);

  program
    .command('usage')
    .description("show a month's core-hours: used, lost to yields, and offered by the policy")
    .option('--month <month>', 'in UTC, such as 2026-12 (default: this one)', valued(String, Month))
    .addOption(new Option('--by <what>', 'one row for each').choices(UsageBy.options).default('team'))
    .option('--team <name>', "only this team's", teamName)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .addOption(new Option('--output <file>', 'write CSV to this file').argParser(csvFile).conflicts('json'))
    .option(...jsonOption)
    .action(showUsage);
}

function sizeOrNone(text: string): number | 'none' {
  return text === 'none' ? text : parseSize(text);
}

function csvFile(path: string): string {
  if (path === '-' || /\.csv$/i.test(path)) return withHome(path);
  throw new InvalidArgumentError('Usage is written as CSV. Name a .csv file.');
}

async function changeTeam(
  name: string,
  { share, maxStored, json }: JsonFlag & { share?: number; maxStored?: number | 'none' },
): Promise<void> {
  const grid = await connect();
  const team =
    share === undefined && maxStored === undefined
      ? (await grid.request('listTeams', { team: name }))[0]!
      : await grid.changeTeam(name, { share, maxStored: maxStored === 'none' ? null : maxStored });
  if (json) return printJson(team);
  printTeams([team], {});
  if (isFull(team)) say('It stores more than its limit, so its jobs wait and it can submit no more.');
}

function isFull({ storedBytes, maxStoredBytes }: TeamSummary): boolean {
  return storedBytes > (maxStoredBytes ?? Infinity);
}

function printTeams(teams: TeamSummary[], flags: JsonFlag): void {
  printListing(
    teams,
    flags,
    {
      TEAM: ({ name }) => name,
      SHARE: ({ share }) => share,
      CORES: ({ cores }) => formatCount(cores),
      'WORK WAITS': ({ isWaiting }) => (isWaiting ? 'yes' : 'no'),
      STORED: ({ storedBytes }) => formatSize(storedBytes),
      LIMIT: ({ maxStoredBytes }) => (maxStoredBytes === null ? 'none' : formatSize(maxStoredBytes)),
    },
    'There are no teams.',
  );
}

async function showUsage({
  json,
  csv,
  output = csv ? '-' : undefined,
  ...options
}: UsageOptions & JsonFlag & { csv?: boolean; output?: string }): Promise<void> {
  const usage = await (await connect()).usage(options);
  if (json) return printJson(usage);
  if (output === undefined) return printUsage(usage);
  if (output === '-') return print(usageAsCsv(usage).trimEnd());
  await writeFile(output, usageAsCsv(usage)).catch((error: unknown) => {
    throw explainFileError(error, 'write', output);
  });
  say(`The usage of ${usage.month}, by ${usage.by}, is in ${output}.`);
}

function printUsage(usage: Usage): void {
  const { month, by, rows, total } = usage;
  const percentOf = (row: Row): string => percentOfOffered(row, usage)?.toFixed(1).concat('%') ?? '-';
  printListing(
    rows,
    {},
    {
      ...(by === 'pool' ? { POOL: poolTitleOf } : { TEAM: ({ team }: Row) => team! }),
      ...(by === 'job' && { JOB: ({ job }: Row) => job ?? '-', NAME: jobTitleOf }),
      'CORE-HOURS USED': (row) => formatCoreHours(row.usedCoreHours),
      'OF THEM LOST': (row) => formatCoreHours(row.lostCoreHours),
      ...(by === 'pool' && {
        OFFERED: ({ offeredCoreHours: hours }: Row) => (hours === null ? '-' : formatCoreHours(hours!)),
      }),
      'OF OFFERED': percentOf,
    },
    `No work was done in ${month}.`,
  );
  if (rows.length === 0) return;
  const used = `In ${month}, ${formatCoreHours(total.usedCoreHours)} core-hours were used`;
  const lost = `${formatCoreHours(total.lostCoreHours)} of them were lost to yields.`;
  print(
    total.offeredCoreHours === null
      ? `\n${used}, and ${lost}\n${whyNoOffer}`
      : `\n${used}: ${percentOf(total)} of the ${formatCoreHours(total.offeredCoreHours)} that the policy offered. ${lost}`,
  );
}
