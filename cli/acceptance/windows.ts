import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { win32 } from '@idlegrid/windows/calls';
import { ERROR_SERVICE_DOES_NOT_EXIST, MOUSEEVENTF_MOVE } from '@idlegrid/windows/constants';
import { systemFile } from '@idlegrid/windows/library';
import { listProcesses } from '@idlegrid/windows/processes';
import { attempt, type Pc } from './pc.ts';

const serviceName = 'IdlegridAgent';
const msiStatus = { done: 0, doneAtRestart: 3010, busy: 1618 };

export function windowsPc(msi: string): Pc {
  if (!/\.msi$/i.test(msi)) throw new GridError("On Windows, give the agent's .msi.");
  const folder = join(process.env.ProgramFiles ?? 'C:\\Program Files', 'Idlegrid');
  const programs = async (): Promise<string[]> => (await listProcesses()).map(({ name }) => name.toLowerCase());
  return {
    agent: join(folder, 'idlegrid-agent.exe'),
    sharedDir: process.env.PUBLIC ?? tmpdir(),
    copyCommand: ['cmd', '/d', '/c', 'copy', '{in}', '{out}'],
    async traces() {
      const { status } = await attempt([systemFile('sc.exe'), 'query', serviceName]);
      return [
        ...(status === ERROR_SERVICE_DOES_NOT_EXIST ? [] : [`the service ${serviceName}`]),
        ...(existsSync(folder) ? [folder] : []),
        ...(await programs()).filter((name) => /^idlegrid-(agent|helper|runner)\.exe$/.test(name)),
      ];
    },
    install: (link) => msiexec('install', `/i "${msi}" JOIN="${link}"`),
    uninstall: () => msiexec('uninstall', `/x "${msi}"`),
    countRunners: async () => (await programs()).filter((name) => name === 'idlegrid-runner.exe').length,
    async disturb() {
      win32.mouse_event(MOUSEEVENTF_MOVE, 5, 5, 0, 0);
      return 'a move of the mouse';
    },
    readLog: async () => (await readFile(join(folder, 'service-data/agent.log'), 'utf8').catch(() => '')).slice(-4000),
  };
}

/** msiexec reads its own command line, and needs the quotes where a person would put them. */
async function msiexec(step: string, line: string): Promise<void> {
  const log = join(tmpdir(), `idlegrid-${step}.log`);
  const command = [systemFile('msiexec.exe'), `${line} /qn /norestart /l*v "${log}"`];
  const { status } = await attempt(command, { windowsVerbatimArguments: true });
  if (status === msiStatus.done || status === msiStatus.doneAtRestart) return;
  const remedy =
    status === msiStatus.busy
      ? 'Another install is under way. Try again when it has ended.'
      : `Check that this terminal is elevated, and see ${log}.`;
  throw new GridError(`msiexec ended with ${String(status)}. ${remedy}`);
}
