import { GridError } from '@idlegrid/basics';
import { Pool, ReturnsPerPc } from '@idlegrid/protocol';
import { type Command, Option } from 'commander';
import { connect } from '../connect.ts';
import { jsonOption, valued, whole, type JsonFlag } from '../options.ts';
import { formatTime, print, printJson, printListing, say } from '../terminal.ts';
import { applyFile, exported, readPolicy } from './policy-file.ts';
import { previewPolicy, proposeWindows } from './what-if.ts';

export function addPolicyCommands(program: Command): void {
  const policy = program.command('policy').description('say when and how hard PCs may work');
  policy
    .command('show')
    .description('print the policy in force, ready to edit')
    .argument('[version]', 'an earlier version', whole(0))
    .option(...jsonOption)
    .action(async (version: number | undefined, { json }: JsonFlag) => {
      const grid = await connect();
      const inForce = await grid.request('getPolicy', {});
      const found = version === undefined ? inForce : await grid.request('getPolicy', { version });
      if (json) printJson(found);
      else print(exported(found.text, inForce));
    });
  policy
    .command('check <file>')
    .description("find a policy's mistakes and draw each pool's week; needs no coordinator")
    .action(async (path: string) => print((await readPolicy(path)).week));
  policy
    .command('preview <file>')
    .description('estimate from the idle history what a policy would gain or lose')
    .option(...jsonOption)
    .action(async (path: string, flags: JsonFlag) => previewPolicy((await readPolicy(path)).source, flags));
  policy
    .command('propose')
    .description('propose windows from the idle history, with what they would gain')
    .argument(
      '[pool]',
      'for which pool (default: [default], and the pools that follow its windows)',
      valued(String, Pool),
    )
    .option(
      '--returns <n>',
      'how often a week each person may come back to a working PC',
      valued((text) => Number(text.trim() || NaN), ReturnsPerPc),
      1,
    )
    .addOption(new Option('--apply', 'put them in force').conflicts(['text', 'json']))
    .addOption(new Option('--text', 'print the policy with them, ready to edit').conflicts('json'))
    .option(...jsonOption)
    .action(proposeWindows);
  policy
    .command('apply <file>')
    .description('put a policy in force on every PC, at once')
    .option('--merge', 'where the policy has changed since the file was exported, keep both changes')
    .addOption(new Option('--force', 'undo whatever has been applied since the file was exported').conflicts('merge'))
    .action(applyFile);
  policy
    .command('history')
    .description("list the policy's versions")
    .option(...jsonOption)
    .action(listVersions);
  policy
    .command('rollback')
    .description('put an earlier policy in force again, as a new version')
    .argument('[version]', 'which one (default: the one before the current)', whole(0))
    .action(rollBack);
}

async function listVersions(flags: JsonFlag): Promise<void> {
  printListing(
    await (await connect()).request('listPolicies', {}),
    flags,
    {
      VERSION: (each) => each.version,
      APPLIED: (each) => formatTime(each.createdAt || null),
      BY: (each) => each.author,
    },
    'No policy has been applied, so the built-in one is in force.',
  );
}

async function rollBack(wanted: number | undefined): Promise<void> {
  const grid = await connect();
  const current = await grid.request('getPolicy', {});
  if (current.version === 0) throw new GridError('The built-in policy is in force, and there is none before it.');
  const earlier = await grid.request('getPolicy', { version: wanted ?? current.version - 1 });
  const { version } = await grid.request('applyPolicy', { body: { text: earlier.text, replaces: current.version } });
  say(`Version ${earlier.version} of the policy is in force again, as version ${version}.`);
}
