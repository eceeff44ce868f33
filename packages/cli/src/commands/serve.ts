import { once } from 'node:events';
import { resolve } from 'node:path';
import { formatAddress, parseAddress, type Address } from '@idlegrid/protocol';
import { feederCommand } from '@idlegrid/sdk/installation';
import { Option, type Command } from 'commander';
import { interruption, UsageError } from '../exit.ts';
import { repeated, valued } from '../options.ts';
import { quoted, say } from '../terminal.ts';

interface ServeFlags {
  data: string;
  listen: Address;
  advertise?: string[];
  openFolder?: string[];
  tlsCert?: string;
  tlsKey?: string;
}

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
    .option('--open-folder <folder>', 'let submitters and schedules read files here; may be repeated', repeated)
    .option('--tls-cert <file>', 'your own certificate, for browsers')
    .option('--tls-key <file>', 'its private key')
    .action(serve);
}

async function serve({ data, listen, advertise, openFolder, tlsCert, tlsKey }: ServeFlags): Promise<void> {
  if ((tlsCert === undefined) !== (tlsKey === undefined))
    throw new UsageError('Give --tls-cert and --tls-key together.');
  const { startCoordinator } = await import('@idlegrid/coordinator');
  const stopped = once(interruption(), 'abort');
  const coordinator = await startCoordinator({
    dataDir: resolve(data),
    listen,
    advertise,
    tls: tlsCert && tlsKey ? { certFile: tlsCert, keyFile: tlsKey } : undefined,
    openFolders: openFolder?.map((folder) => resolve(folder)),
    feeder: feederCommand(process.execPath),
  });
  say(`The coordinator is listening, at ${coordinator.addresses.join(', ')}. In another terminal:

  idlegrid login ${quoted(coordinator.adminLinkFile)}
  idlegrid token create --role agent

Then, on a PC, with the link that this prints:

  idlegrid-agent run --join LINK --data ./agent
`);
  await stopped;
  await coordinator.close();
}
