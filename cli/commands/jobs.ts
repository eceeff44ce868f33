import { describeCancelling, jobOptions } from '@idlegrid/protocol';
import type { Job } from '@idlegrid/sdk';
import type { Command } from 'commander';
import { confirm, mayAsk, yesOption, type YesFlag } from '../confirm.ts';
import { connect } from '../connect.ts';
import { printJob, reportOn } from '../job-report.ts';
import { jsonOption, whole, type JsonFlag } from '../options.ts';
import { formatTime, oneLine, print, printJson, say } from '../terminal.ts';
import { addRejectsCommand } from './rejects.ts';
import { addResultCommands } from './results.ts';
import { addRetryCommand } from './retry.ts';
import { addDeleteCommand, addListCommand } from './tidying.ts';

const controls = {
  pause: { description: 'stop a job until "resume"; its finished records are kept', outcome: 'is paused' },
  resume: { description: 'let a paused job go on', outcome: 'goes on' },
} as const;

async function findJob(id: string): Promise<Job> {
  return (await connect()).job(id);
}

export function addJobCommands(program: Command): void {
  addListCommand(program);

  program
    .command('job <id>')
    .description('show a job: why it waits, its parts, and who holds each chunk')
    .option(...jsonOption)
    .action(async (id: string, { json }: JsonFlag) =>
      (json ? printJson : printJob)(await reportOn(await connect(), id)),
    );

  addResultCommands(program);
  addRejectsCommand(program);
  addRetryCommand(program);

  program
    .command('logs <id>')
    .description("show what a job's task printed, and the stacks of its rejections")
    .option(...jsonOption)
    .action(printLogs);

  program
    .command('cancel <id>')
    .description('stop a job, and any workflow that it is a part of; finished records are kept')
    .option(...yesOption)
    .action(cancel);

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

  addDeleteCommand(program);

  program
    .command('priority <id>')
    .description("change a job's priority")
    .argument('<n>', 'from -1000 to 1000; higher goes first', whole(...jobOptions.priority.range))
    .action(async (id: string, level: number) => {
      await (await findJob(id)).prioritise(level);
      say(`Job ${id} has priority ${level}.`);
    });
}

async function cancel(id: string, flags: YesFlag): Promise<void> {
  const grid = await connect();
  const job = grid.job(id);
  const preview = await grid.request('previewCancel', { id });
  const isAsked = mayAsk(flags) && preview.workflow !== null && (await job.status()).endedAt === null;
  if (isAsked) {
    say(describeCancelling(preview));
    await confirm('Cancel it?', 'Nothing was cancelled.');
  }
  await job.cancel();
  say(`Job ${id} is cancelled.`);
  if (!isAsked && (preview.workflow || preview.noRetry)) say(describeCancelling(preview));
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
