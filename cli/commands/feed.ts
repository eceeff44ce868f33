import { Connection, upload } from '@idlegrid/endpoint';
import { parseLink, ReadOptions } from '@idlegrid/protocol';
import { readFile } from '@idlegrid/records';
import type { Command } from 'commander';
import { interruption } from '../exit.ts';

/** A coordinator parses no files itself. It runs this command, which uploads one as any submitter would. */
export function addFeedCommand(program: Command): void {
  program.command('feed <job> <path> <read-options>', { hidden: true }).action(feed);
}

async function feed(id: string, path: string, readOptions: string): Promise<void> {
  // A coordinator that has gone has also forgotten this link, so it is not waited for long.
  const connection = new Connection(parseLink(process.env.IDLEGRID_LINK ?? ''), { patienceMs: 5000 });
  const options = ReadOptions.parse(JSON.parse(readOptions));
  await upload(connection, id, async (send) => send(await readFile(path, options)), interruption());
}
