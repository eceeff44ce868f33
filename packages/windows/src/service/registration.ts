// Adds a service to Windows and takes it away, with its rule in the firewall. All of it needs admin rights.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { GridError } from '@idlegrid/basics';
import { ERROR_ACCESS_DENIED, ERROR_SERVICE_DOES_NOT_EXIST, ERROR_SERVICE_EXISTS } from '../constants.ts';
import { systemFile } from '../library.ts';
import { configureService } from './settings.ts';

export interface Registration {
  name: string;
  displayName: string;
  /** The program, by its full path, and its arguments. None may hold a quote or end in a backslash. */
  command: [string, ...string[]];
  port: number;
}

/** The service runs under an account of its own, which has no password. One that exists is stopped and changed. */
export async function registerService({ name, displayName, command, port }: Registration): Promise<void> {
  const line = command.map((word) => `"${word}"`).join(' ');
  const settings = { binPath: line, start: 'auto', obj: `NT SERVICE\\${name}`, DisplayName: displayName };
  const words = Object.entries(settings).flatMap(([key, value]) => [`${key}=`, value]);
  await runTool('sc', ['create', name, ...words], [ERROR_SERVICE_EXISTS]);
  await stopService(name);
  configureService(name, line, { delayed: false });
  await closePort(name);
  const rule = ['dir=in', 'action=allow', 'protocol=TCP', `localport=${port}`, 'profile=domain,private'];
  await runTool('netsh', ['advfirewall', 'firewall', 'add', 'rule', `name=${name}`, ...rule, `program=${command[0]}`]);
}

export async function startService(name: string): Promise<void> {
  await runTool('net', ['start', name]);
}

/** Gives false where there was no such service. */
export async function unregisterService(name: string): Promise<boolean> {
  await stopService(name);
  await closePort(name);
  return (await runTool('sc', ['delete', name], [ERROR_SERVICE_DOES_NOT_EXIST])) === 0;
}

/** net.exe waits for the stop, as sc.exe does not. It fails where the service is not running. */
async function stopService(name: string): Promise<void> {
  await runTool('net', ['stop', name]).catch(() => {});
}

/** netsh.exe gives 1 where there is no such rule. */
async function closePort(name: string): Promise<void> {
  await runTool('netsh', ['advfirewall', 'firewall', 'delete', 'rule', `name=${name}`], [1]);
}

async function runTool(tool: string, args: string[], allowedStatuses: number[] = []): Promise<number> {
  try {
    await promisify(execFile)(systemFile(`${tool}.exe`), args, { windowsHide: true });
    return 0;
  } catch (error) {
    const { code, stdout = '', stderr = '' } = error as { code: number; stdout?: string; stderr?: string };
    if (allowedStatuses.includes(code)) return code;
    const said = `${stdout} ${stderr}`.replaceAll(/\s+/g, ' ').trim();
    const remedy = code === ERROR_ACCESS_DENIED ? ' Run this as an administrator.' : '';
    throw new GridError(`"${tool} ${args[0]}" failed with ${code}${said ? `: ${said}` : '.'}${remedy}`);
  }
}
