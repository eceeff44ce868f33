// The coordinator as a Windows service. Windows starts `service run`, which keeps `service serve` as a child and logs
// what it prints. The options of `serve` stay in the private data folder, because any user can read a service's command.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { lstat, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import { GridError } from '@idlegrid/basics';
import { childCommand } from '@idlegrid/installation';
import type { Address } from '@idlegrid/protocol';
import { privateAccess, setAccess } from '@idlegrid/windows/security';
import { openLog } from '@idlegrid/windows/service/log';
import { whyUnsafe } from '@idlegrid/windows/service/program-folder';
import { registerService, startService, unregisterService } from '@idlegrid/windows/service/registration';
import { runService } from '@idlegrid/windows/service/run';
import { sidOfService } from '@idlegrid/windows/service/settings';
import type { Command } from 'commander';
import { UsageError } from '../exit.ts';
import { quoted, say } from '../terminal.ts';

interface Settings {
  args: string[];
  env: Record<string, string | undefined>;
}

const name = 'IdlegridCoordinator';
const logName = 'coordinator';
/** What the log says of a start that worked, and of one that failed. */
const [listening, ended] = ['The coordinator is listening', 'The coordinator ended'];
const startPatienceMs = 180_000;
const safeInstall = 'npm install --global --prefix "C:\\Program Files\\Idlegrid Coordinator" PACKAGE.tgz';

/** Call this after `addServeCommand`, whose options it takes. */
export function addServiceCommand(program: Command): void {
  const serve = program.commands.find((each) => each.name() === 'serve')!;
  const service = program
    .command('service')
    .description('run the coordinator as a Windows service')
    .hook('preSubcommand', () => {
      if (process.platform !== 'win32') throw new UsageError('This is for Windows. On Linux, see docs/linux.md.');
    });
  const installing = service
    .command('install')
    .description('install and start it, or change its options, and open its port in the firewall')
    .action(install);
  for (const option of serve.options) installing.addOption(option);
  service
    .command('remove')
    .description('stop and remove it, and close its port; its data stays')
    .action(async () => say((await unregisterService(name)) ? 'The service is removed.' : 'There is no service.'));
  service.command('run <settings>', { hidden: true }).action(run);
  service.command('serve <settings>', { hidden: true }).action(async (file: string) => {
    const { args, env } = JSON.parse(await readFile(file, 'utf8')) as Settings;
    Object.assign(process.env, env);
    // Windows has no signal that asks a process to stop.
    process.on('disconnect', () => process.emit('SIGTERM', 'SIGTERM'));
    await serve.parseAsync(args, { from: 'user' });
  });
}

async function install({ data, listen }: { data: string; listen: Address }, command: Command): Promise<void> {
  refuseRelativePaths(command);
  const [node, script] = childCommand(process.execPath) as [string, string];
  const danger = whyUnsafe(dirname(script)) ?? whyUnsafe(dirname(node));
  if (danger) throw new GridError(`A service cannot run from here: ${danger}. Install Idlegrid with: ${safeInstall}`);

  const file = join(data, 'service.json');
  const displayName = 'Idlegrid Coordinator';
  await registerService({ name, displayName, command: [node, script, 'service', 'run', file], port: listen.port });
  try {
    const variables = [...command.options.flatMap(({ envVar }) => envVar ?? []), 'HTTPS_PROXY', 'NO_PROXY'];
    await saveSettings(file, {
      args: process.argv.slice(process.argv.indexOf('install') + 1),
      env: Object.fromEntries(variables.map((variable) => [variable, process.env[variable]])),
    });
    await startAndWait(join(data, `${logName}.log`));
  } catch (error) {
    await unregisterService(name);
    throw error;
  }
  say(`The service ${name} is running, and port ${listen.port} is open on domain and private networks. Next:

  idlegrid login ${quoted(join(data, 'admin.link'))}
  idlegrid token create --role agent --many
`);
}

/** A service starts in Windows' own folder. */
function refuseRelativePaths(command: Command): void {
  for (const option of command.options.filter(({ flags }) => /<.*(folder|file)>/.test(flags))) {
    const paths = [command.getOptionValue(option.attributeName()) ?? []].flat() as string[];
    const relative = paths.find((path) => !/(^|=)([a-z]:[\\/]|\\\\)/i.test(path));
    if (relative !== undefined)
      throw new UsageError(`A service needs a full path for ${option.long}, not ${relative}.`);
  }
}

async function saveSettings(file: string, settings: Settings): Promise<void> {
  const folder = dirname(file);
  await mkdir(folder, { recursive: true });
  if ((await lstat(folder)).isSymbolicLink())
    throw new GridError(`${folder} is a link. Give --data the folder itself.`);
  await setAccess(folder, privateAccess(sidOfService(name)));
  // A file that was there may have permissions of its own.
  await rm(file, { force: true });
  await writeFile(file, JSON.stringify(settings), { flag: 'wx', flush: true });
}

async function startAndWait(logFile: string): Promise<void> {
  const read = (): Promise<string> => readFile(logFile, 'utf8').catch(() => '');
  const before = await read();
  await startService(name);
  for (const deadlineMs = performance.now() + startPatienceMs; ; await delay(200)) {
    const log = await read();
    const news = log.startsWith(before) ? log.slice(before.length) : log;
    if (news.includes(listening)) return;
    if (news.includes(ended) || performance.now() > deadlineMs) {
      throw new GridError(`The service did not start, and is removed again. Its log says:\n${news.trim()}`);
    }
  }
}

function run(file: string): Promise<never> {
  const { log, flush } = openLog(dirname(file), logName);
  const work = async (signal: AbortSignal): Promise<void> => {
    const [node, script] = childCommand(process.execPath) as [string, string];
    const child = spawn(node, [script, 'service', 'serve', file], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      windowsHide: true,
    });
    const drained = [child.stdout!, child.stderr!].map((input) =>
      once(createInterface({ input }).on('line', log), 'close'),
    );
    signal.addEventListener('abort', () => child.connected && child.disconnect());
    const [[status]] = await Promise.all([once(child, 'exit'), ...drained]);
    if (!signal.aborted) throw new GridError(`${ended} with status ${status}. See ${logName}.log in ${dirname(file)}.`);
  };
  return runService({ name, work, log, flush });
}
