import { once } from 'node:events';
import { resolve } from 'node:path';
import { parseDuration, parseSize } from '@idlegrid/basics';
import { RepeatableOption } from '@idlegrid/basics/usage';
import { formatAddress, parseAddress, type Address, type JobOptions } from '@idlegrid/protocol';
import { childCommand } from '@idlegrid/installation';
import { parseAge } from '@idlegrid/sdk';
import { Option, type Command } from 'commander';
import * as z from 'zod';
import { interruption, UsageError } from '../exit.ts';
import { databasesIn, foldersIn } from '../openings.ts';
import { databaseOption, refuseFlags, repeated, valued } from '../options.ts';
import { quoted, say } from '../terminal.ts';

interface ServeFlags {
  data: string;
  database?: string;
  files?: string;
  listen: Address;
  advertise?: string[];
  openFolder?: string[];
  outputFolder?: string[];
  openDatabase?: string[];
  outputDatabase?: string[];
  tlsCert?: string;
  tlsKey?: string;
  webhook?: string;
  silentAfter?: number;
  keepFreeDisk?: number;
  retain?: JobOptions['retain'];
}

const teamsOfPlaces = `
A folder or database with no team= is for the team "default", which admin links are in. '*=' opens it to every team.`;

function addresses(text: string): string[] {
  return text.split(',').map((each) => formatAddress(parseAddress(each.trim())));
}

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('run the coordinator')
    .requiredOption('--data <folder>', "where the grid's state is kept; the first start writes admin.link there")
    .addOption(
      new Option('--listen <host:port>', 'where to listen')
        .argParser(valued<Address>(parseAddress))
        .default({ host: '0.0.0.0', port: 7443 }, '0.0.0.0:7443'),
    )
    .option(
      '--advertise <host:port,...>',
      "the addresses to put in links (default: this machine's)",
      valued<string[]>(addresses),
    )
    .addOption(databaseOption())
    .option('--files <folder>', "where jobs' files are kept; standbys share one (default: inside --data)")
    .addOption(
      new RepeatableOption('--open-folder <[team=]folder>', "let a team's jobs read files here").argParser(repeated),
    )
    .addOption(
      new RepeatableOption(
        '--output-folder <[team=]folder>',
        "let a team's schedules write their outputs here",
      ).argParser(repeated),
    )
    .addOption(
      new RepeatableOption('--open-database <[team=]url>', "let a team's jobs query this database").argParser(repeated),
    )
    .addOption(
      new RepeatableOption(
        '--output-database <[team=]url>',
        "let a team's schedules write tables in this database",
      ).argParser(repeated),
    )
    .option('--tls-cert <file>', 'your own certificate, for browsers')
    .option('--tls-key <file>', 'its private key')
    .addOption(
      new Option('--webhook <url>', 'gets a POST when a job ends or the fleet falls silent').env('IDLEGRID_WEBHOOK'),
    )
    .addOption(
      new Option(
        '--silent-after <duration>',
        'how long no agent may be connected before the webhook is told (default: 10m)',
      ).argParser(valued(parseDuration, z.number().min(100, 'must be at least 100ms'))),
    )
    .option(
      '--keep-free-disk <size>',
      'refuse new jobs and files with less than this free (default: 256MB)',
      valued<number>(parseSize),
    )
    .option(
      '--retain <how>',
      'for new jobs that do not say: keep, archive, or how long after its end a job is deleted (default: keep)',
      valued<JobOptions['retain']>((text) => (text === 'keep' || text === 'archive' ? text : parseAge(text))),
    )
    .addHelpText('after', teamsOfPlaces)
    .action(serve);
}

async function serve(flags: ServeFlags): Promise<void> {
  const { data, database, listen, advertise, tlsCert, tlsKey, webhook, silentAfter, keepFreeDisk } = flags;
  // Checked here because commander would repeat the value, which often holds a secret.
  if (webhook && !/^https?:$/.test(URL.parse(webhook)?.protocol ?? '')) {
    throw new UsageError('The webhook must be an http:// or https:// URL.');
  }
  if (!webhook) refuseFlags({ silentAfter }, 'is for a --webhook');
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw new UsageError('Give --tls-cert and --tls-key together.');
  const { startCoordinator } = await import('@idlegrid/coordinator');
  const stopped = once(interruption(), 'abort');
  const coordinator = await startCoordinator({
    dataDir: resolve(data),
    databaseUrl: database || undefined,
    filesDir: flags.files && resolve(flags.files),
    listen,
    advertise,
    tls: tlsCert && tlsKey ? { certFile: tlsCert, keyFile: tlsKey } : undefined,
    openFolders: foldersIn('--open-folder', flags.openFolder),
    outputFolders: foldersIn('--output-folder', flags.outputFolder),
    openDatabases: databasesIn('--open-database', flags.openDatabase),
    outputDatabases: databasesIn('--output-database', flags.outputDatabase),
    webhook: webhook ? { url: webhook, silentAfterMs: silentAfter ?? 600_000 } : undefined,
    keepFreeDiskBytes: keepFreeDisk,
    retain: flags.retain,
    childCommand: childCommand(process.execPath),
  });
  if (coordinator.startedAsStandby) {
    const links = advertise
      ? ''
      : ' PCs find it only if their links name it: give every coordinator the same --advertise.';
    say(`The coordinator is listening as a standby, and takes over when the leader fails.${links}`);
  } else
    say(`The coordinator is listening, at ${coordinator.addresses.join(', ')}. In another terminal:

  idlegrid login ${quoted(coordinator.adminLinkFile)}
  idlegrid token create --role agent

Then, on a PC, with the link that this prints:

  idlegrid-agent run --join LINK

The dashboard is at https://${coordinator.addresses[0]}/ and takes the same links to sign in.
`);
  await stopped;
  await coordinator.close();
}
