import { GridError } from '@idlegrid/basics';
import { outcomesOf, outcomesSoFar, rejectionsOf } from '@idlegrid/endpoint';
import { hasEnded, type Params } from '@idlegrid/protocol';
import { writeRejects, writeResults } from '@idlegrid/records';
import type { Command } from 'commander';
import { connectAsChild } from '../as-child.ts';

/** For a download from the dashboard, a coordinator runs this command, which writes the file as any client would. */
export function addExportCommand(program: Command): void {
  program.command('export <job> <format> <output>', { hidden: true }).option('--partial').action(exportJob);
}

async function exportJob(
  id: string,
  format: Params<'download'>['format'],
  output: string,
  { partial }: { partial?: boolean },
): Promise<void> {
  const connection = connectAsChild();
  const job = await connection.call('getJob', { id });
  const layout = job.layout ?? { format: 'json' };
  if (format === 'rejects') await writeRejects(output, layout, rejectionsOf(connection, id));
  else
    await writeResults(output, layout, partial ? outcomesSoFar(connection, id) : outcomesOf(connection, job), {
      format: format === 'plain-csv' ? 'csv' : format,
      spreadsheet: format === 'csv',
    });
  const { state, endedAt } = await connection.call('getJob', { id });
  if (!partial && (!hasEnded(state) || endedAt !== job.endedAt))
    throw new GridError(`Job ${id} was retried meanwhile. Download it again when it has ended.`);
}
