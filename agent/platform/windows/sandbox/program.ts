// What a confined process runs, and with which environment.
import type { Confinement, Runtime } from '../../platform.ts';
import { CREATE_NO_WINDOW, DETACHED_PROCESS } from '../win32/constants.ts';
import { systemFile } from '../win32/library.ts';
import { commandLine, environmentBlock, shellLine } from './command-line.ts';
import type { Folders } from './scratch.ts';

export interface Program {
  executable: string;
  commandLine: string;
  environment: string[];
  consoleFlag: number;
}

/** A container cannot start without LOCALAPPDATA, nor Winsock without SystemRoot. */
const neededVariables = [
  'SystemRoot',
  'SystemDrive',
  'windir',
  'PATH',
  'PATHEXT',
  'LOCALAPPDATA',
  'NUMBER_OF_PROCESSORS',
];
/** Programs at the basic level are the user's own, and expect the user's folders. */
const userVariables = ['USERPROFILE', 'APPDATA', 'ProgramData', 'ProgramFiles'];

export function programFor(confinement: Confinement, runtime: Runtime, folders: Folders): Program {
  const { start, level } = confinement;
  const { scratch, disk } = folders;
  const startsPrograms = 'command' in start || confinement.startsPrograms;
  const shell = systemFile('cmd.exe');
  const names = [...neededVariables, ...(level === 'basic' && startsPrograms ? userVariables : [])];
  const environment = environmentBlock(
    Object.fromEntries(names.map((name) => [name, process.env[name]])),
    // Python would otherwise read and write in the PC's code page.
    { ComSpec: shell, TEMP: scratch, TMP: scratch, PYTHONUTF8: '1' },
    // Only Node can read a zone's name here. The runner removes the variable before it starts any program.
    { TZ: 'runner' in start ? confinement.region?.timezone : undefined },
    confinement.env,
    { IDLEGRID_DISK: disk },
  );
  // Programs share their parent's hidden console. Under a parent with none, each would open a window for its own.
  const consoleFlag = startsPrograms ? CREATE_NO_WINDOW : DETACHED_PROCESS;
  if ('command' in start) {
    return { executable: shell, commandLine: shellLine(shell, start.command), environment, consoleFlag };
  }
  const options = [
    // Resolving links means looking at every folder above a file, which the process may not.
    '--preserve-symlinks',
    '--preserve-symlinks-main',
    ...(level === 'basic' && !startsPrograms ? permissions(runtime, folders, confinement.network) : []),
    ...start.runner.nodeOptions,
  ];
  const { executable } = runtime;
  return { executable, commandLine: commandLine([executable, ...runtime.args(options)]), environment, consoleFlag };
}

function permissions(runtime: Runtime, { scratch, disk }: Folders, network: boolean): string[] {
  const writable = disk ? [scratch, disk] : [scratch];
  return [
    '--permission',
    ...[...runtime.files, ...writable].map((path) => `--allow-fs-read=${path}`),
    ...writable.map((path) => `--allow-fs-write=${path}`),
    ...(network ? ['--allow-net', '--disable-warning=ExperimentalWarning'] : []),
  ];
}
