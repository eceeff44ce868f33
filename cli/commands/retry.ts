import type { Grid, Job } from '@idlegrid/sdk';
import type { Command } from 'commander';
import { attend } from '../attend.ts';
import { connect } from '../connect.ts';
import { interruption } from '../exit.ts';
import { addJobFlags, settingsOf, type JobFlags } from '../job-flags.ts';
import { withHome } from '../options.ts';
import type { OutputFlags } from '../output.ts';
import { execOption, localFileIn, taskArgumentOf, taskOf } from '../task-argument.ts';
import { quoted, say } from '../terminal.ts';
import { addDeliveryOptions, checkDelivery, checkDeliveryFlags } from './results.ts';

interface RetryFlags extends JobFlags, OutputFlags {
  task?: string;
  exec?: string;
}

const examples = `
Examples:
  idlegrid retry ID --task fixed.ts --output clean.csv
  idlegrid retry ID --timeout 1h --max-rejects 5000
  idlegrid retry ID --file model.R -- Rscript model.R {rate} {seed}

Results and skips are kept. All that you leave out stays as it is, and each --file or --param replaces the one of its name.
For a workflow, the change is for all its unfinished jobs. Give the id of a part to change only that.
With --output, it follows the job to its end.`;

export function addRetryCommand(program: Command): void {
  const command = program
    .command('retry')
    .description("run an ended job's rejected and unfinished records again, with a new task or options if you like")
    .usage('<id> [options] [-- command...]')
    .argument('<id>')
    .argument('[command...]', 'after --, a new program and its arguments')
    .option('--task <file>', 'a new module', withHome)
    .option(...execOption)
    .addHelpText('after', examples)
    .action(retry);
  addJobFlags(addDeliveryOptions(command), 'change');
}

async function retry(id: string, operands: string[], flags: RetryFlags): Promise<void> {
  const given = [flags.task ?? [], operands].flat();
  // The job keeps the files that it has, so none counts as unsent.
  const task = given.length > 0 || flags.exec !== undefined ? taskArgumentOf(given, { ...flags, file: [] }) : undefined;
  const script = flags.file ? undefined : localFileIn(flags.exec ?? '');
  if (script)
    say(`${script} is not sent again, so the job keeps any copy that it has. To send it, add --file ${quoted(script)}`);
  checkDeliveryFlags(flags);

  const grid = await connect();
  const root = await rootOf(grid, id);
  const givesFiles = await checkDelivery(root, { ...flags, partial: true });
  const code = task && ('path' in task ? task.path : await taskOf(task));
  await grid.job(id).retry({ ...settingsOf(flags), task: code }, { onNote: say });
  say(`Job ${root.id} runs again.`);
  if (flags.output === undefined) {
    const output = (await root.status()).savesTo === null ? ` --output ${givesFiles ? 'FOLDER' : 'FILE'}` : '';
    return say(`Follow it with: idlegrid wait ${root.id}${output}`);
  }
  await attend(grid, root, { ...flags, task, givesFiles }, interruption());
}

async function rootOf(grid: Grid, id: string): Promise<Job> {
  const { parent } = await grid.job(id).status();
  return parent === null ? grid.job(id) : rootOf(grid, parent);
}
