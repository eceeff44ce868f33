import { ReasonKey, type Reply } from '@idlegrid/protocol';
import type { Command } from 'commander';
import { connect } from '../connect.ts';
import { valued, type JsonFlag } from '../options.ts';
import { oneLine, print, say } from '../terminal.ts';

export function addRejectsCommand(program: Command): void {
  program
    .command('rejects <id>')
    .description("list a job's rejected records, each with its place and its error")
    .option('--reason <key>', 'only those with this reason, as "idlegrid job" names it', valued(String, ReasonKey))
    .option('--json', 'print each as a line of JSON')
    .action(listRejects);
}

async function listRejects(id: string, { reason, json }: JsonFlag & { reason?: string }): Promise<void> {
  const grid = await connect();
  let count = 0;
  for (let from: string | null | undefined; from !== null && process.stdout.writable;) {
    const page: Reply<'searchRejections'> = await grid.request('searchRejections', { id, reason, from, limit: 1000 });
    for (const each of page.rejections) {
      const place = each.place + (each.job === id ? '' : ` in ${each.jobName} (${each.job})`);
      const error = each.error.message || each.error.name;
      print(json ? JSON.stringify(each) : `${oneLine(`${place}: ${error}`)}\n  ${oneLine(each.record)}`);
    }
    [count, from] = [count + page.rejections.length, page.next];
  }
  if (count === 0) say(`Job ${id} has no rejected records${reason === undefined ? '' : ' with that reason'}.`);
}
