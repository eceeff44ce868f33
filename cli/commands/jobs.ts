import { formatCount } from '@idlegrid/basics';
import { jobOptions } from '@idlegrid/protocol';
import type { Job } from '@idlegrid/sdk';
import type { Command } from 'commander';
import { connect } from '../connect.ts';
import { printJob, reportOn } from '../job-report.ts';
import { jsonOption, whole, type JsonFlag } from '../options.ts';
import { formatTime, oneLine, print, printJson, printListing, say } from '../terminal.ts';
import { fractionOf } from '../words.ts';
import { addResultCommands } from './results.ts';
import { addRetryCommand } from './retry.ts';

const controls = {
  cancel: { description: 'stop a job for good; its finished records are kept', outcome: 'is cancelled' },
  pause: { description: 'stop a job until "resume"; its finished records are kept', outcome: 'is paused' },
  resume: { description: 'let a paused job go on', outcome: 'goes on' },
  delete: { description: 'delete an ended job with its records, results and logs', outcome: 'is deleted' },
} as const;

async function findJob(id: string): Promise<Job> {
  return (await connect()).job(id);
}

export function addJobCommands(program: Command): void {
  program
    .command('jobs')
    .description('list the jobs, newest first')
    .option('--limit <n>', 'how many', whole(1, 1000), 50)
    .option('--before <id>', 'only those older than this job')
    .option(...jsonOption)
    .action(listJobs);

  program
    .command('job <id>')
    .description('show a job: why it waits, its parts, and who holds each chunk')
    .option(...jsonOption)
    .action(async (id: string, { json }: JsonFlag) =>
      (json ? printJson : printJob)(await reportOn(await connect(), id)),
    );

  addResultCommands(program);
  addRetryCommand(program);

  program
    .command('logs <id>')
    .description("show what a job's task printed, and the stacks of its rejections")
    .option(...jsonOption)
    .action(printLogs);

  for (const action of Object.keys(controls) as (keyof typeof controls)[]) {
    program
      .command(`${action} <id>`)
      .description(controls[action].description)
      .action(async (id: string) => {
        const job = await findJob(id);
        await job[action]();
        say(`Job ${id} ${controls[action].outcome}.`);
      });
  }

  program
    .command('priority <id>')
    .description("change a job's priority")
    .argument('<n>', 'from -1000 to 1000; higher goes first', whole(...jobOptions.priority.range))
    .action(async (id: string, level: number) => {
      await (await findJob(id)).prioritise(level);
      say(`Job ${id} has priority ${level}.`);
    });
}

async function listJobs(flags: JsonFlag & { limit: number; before?: string }): Promise<void> {
  const grid = await connect();
  printListing(
    await grid.request('listJobs', { limit: flags.limit, before: flags.before }),
    flags,
    {
      ID: (job) => job.id,
      NAME: (job) => job.name,
      STATE: (job) => job.state,
      DONE: fractionOf,
      REJECTED: (job) => formatCount(job.rejected),
      SUBMITTED: (job) => formatTime(job.createdAt),
      REASON: (job) => job.reason ?? '',
    },
    'There are no jobs. Start one with "idlegrid run".',
  );
}

async function printLogs(id: string, { json }: JsonFlag): Promise<void> {
  const entries = await (await findJob(id)).logs();
  if (json) return printJson(entries);
  if (entries.length === 0) return say(`Job ${id} has printed nothing.`);
  for (const { at, agent, text } of entries) {
    const lead = `${formatTime(at)} ${oneLine(agent)}  `;
    print(lead + text.replace(/\n$/, '').replaceAll('\n', () => `\n${lead}`));
  }
}
