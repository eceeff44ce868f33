// What a confined process runs, and with which environment.
import type { Confinement, Runtime } from '../../platform.ts';
import { CREATE_NO_WINDOW, DETACHED_PROCESS } from '../win32/constants.ts';
import { systemFile } from '../win32/library.ts';
import { commandLine, environmentBlock, shellLine } from './command-line.ts';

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
/** A command at the basic level is the user's own, and its programs expect the user's folders. */
const userVariables = ['USERPROFILE', 'APPDATA', 'ProgramData', 'ProgramFiles'];

export function programFor(confinement: Confinement, runtime: Runtime, scratch: string): Program {
  const { start, level } = confinement;
  const shell = systemFile('cmd.exe');
  const names = [...neededVariables, ...(level === 'basic' && 'command' in start ? userVariables : [])];
  const environment = environmentBlock(
    Object.fromEntries(names.map((name) => [name, process.env[name]])),
    // Python would otherwise read and write in the PC's code page.
    { ComSpec: shell, TEMP: scratch, TMP: scratch, PYTHONUTF8: '1' },
    // Node reads a zone's name here. Other programs' C runtime would take its first letters for a zone at UTC.
    { TZ: 'runner' in start ? confinement.region?.timezone : undefined },
    confinement.env,
  );
  if ('command' in start) {
    // Under a shell with no console, each program would open a window for one.
    return {
      executable: shell,
      commandLine: shellLine(shell, start.command),
      environment,
      consoleFlag: CREATE_NO_WINDOW,
    };
  }
  const options = [
    // Resolving links means looking at every folder above a file, which the process may not.
    '--preserve-symlinks',
    '--preserve-symlinks-main',
    ...(level === 'basic' ? permissions(runtime, scratch, confinement.network) : []),
    ...start.runner.nodeOptions,
  ];
  const { executable } = runtime;
  return {
    executable,
    commandLine: commandLine([executable, ...runtime.args(options)]),
    environment,
    consoleFlag: DETACHED_PROCESS,
  };
}

function permissions(runtime: Runtime, scratch: string, network: boolean): string[] {
  return [
    '--permission',
    ...[...runtime.files, scratch].map((path) => `--allow-fs-read=${path}`),
    `--allow-fs-write=${scratch}`,
    ...(network ? ['--allow-net', '--disable-warning=ExperimentalWarning'] : []),
  ];
}
