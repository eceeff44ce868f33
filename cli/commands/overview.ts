import type { Advice } from '@idlegrid/protocol';
import type { Command } from 'commander';
import { connect } from '../connect.ts';
import { jsonOption, type JsonFlag } from '../options.ts';
import { formatTime, oneLine, print, printJson, quoted } from '../terminal.ts';

export function addOverviewCommand(program: Command): void {
  program
    .command('overview')
    .description("say whether the last 24 hours' work is done, and what needs a look")
    .option(...jsonOption)
    .action(showOverview);
}

async function showOverview({ json }: JsonFlag): Promise<void> {
  const overview = await (await connect()).request('getOverview', {});
  if (json) return printJson(overview);
  const { headline, detail, lastEndedAt, advice } = overview;
  print(`${headline}.\n${detail}${lastEndedAt === null ? '' : ` The last ended at ${formatTime(lastEndedAt)}.`}`);
  for (const { title, text, subject } of advice)
    print(
      `\n${[title, text, subject && `idlegrid ${commandFor(subject)}`].flatMap((line) => (line ? oneLine(line) : [])).join('\n  ')}`,
    );
}

function commandFor(subject: NonNullable<Advice['subject']>): string {
  switch (subject.kind) {
    case 'job':
      return `job ${subject.id}`;
    case 'jobs':
      return `jobs${subject.state ? ` --state ${subject.state}` : ''}${subject.rejected ? ' --rejected' : ''}`;
    case 'schedule':
      return `schedule history ${quoted(subject.name)} --team ${quoted(subject.team)}`;
    case 'schedules':
      return 'schedule list';
    case 'agents':
      return 'agents';
    case 'pool':
      return 'policy show';
  }
}
