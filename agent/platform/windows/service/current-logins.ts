// Starts and stops the login helpers. The Run key starts one at each login too, but policy can switch that key off.
import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { systemFile } from '@idlegrid/windows/library';
import { listProcesses } from '@idlegrid/windows/processes';
import { dword, textAt } from '@idlegrid/windows/types';
import { reportFailure } from '@idlegrid/windows/service/event-log';
import { helperFile, installedFile } from './files.ts';
import { serviceDataDir, serviceName } from './names.ts';

const taskName = 'Idlegrid helper';
const returns = ['SessionUnlock', 'ConsoleConnect', 'RemoteConnect'];
const patienceMs = 20_000;
const longestPath = 32_768;

function schtasks(...args: string[]): Promise<unknown> {
  return promisify(execFile)(systemFile('schtasks.exe'), [...args, '/tn', taskName], {
    windowsHide: true,
    timeout: patienceMs,
  });
}

/**
 * A task for the Users group. It runs now and whenever someone comes to a login, so a helper that has ended comes back.
 * A second helper in one login ends at once.
 */
export async function startHelpers(): Promise<void> {
  const path = join(serviceDataDir(), 'task.xml');
  const command = installedFile(helperFile).replaceAll('&', '&amp;');
  const task = `\ufeff<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <LogonTrigger />
    ${returns.map((change) => `<SessionStateChangeTrigger><StateChange>${change}</StateChange></SessionStateChangeTrigger>`).join('')}
  </Triggers>
  <Principals>
    <Principal id="Users"><GroupId>S-1-5-32-545</GroupId><RunLevel>LeastPrivilege</RunLevel></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>Parallel</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>4</Priority>
  </Settings>
  <Actions Context="Users"><Exec><Command>"${command}"</Command><Arguments>helper</Arguments></Exec></Actions>
</Task>`;
  await writeFile(path, task, 'utf16le');
  await schtasks('/create', '/f', '/xml', path)
    .then(() => schtasks('/run'))
    .catch((error: unknown) => reportFailure(serviceName, error));
  await rm(path);
}

/** A running helper holds its file, and Windows Installer would ask for a restart to replace it. */
export async function stopHelpers(): Promise<void> {
  await schtasks('/delete', '/f').catch(() => {});
  for (const { id, name } of await listProcesses()) {
    // It may have ended since the listing.
    if (name.toLowerCase() === helperFile && id !== process.pid)
      unless([c.ERROR_INVALID_PARAMETER, c.ERROR_ACCESS_DENIED], () => stopIfOurs(id));
  }
}

function stopIfOurs(id: number): void {
  using stack = new DisposableStack();
  const access = c.PROCESS_TERMINATE | c.PROCESS_QUERY_LIMITED_INFORMATION | c.SYNCHRONIZE;
  const helper = stack.adopt(win32.OpenProcess(access, 0, id), win32.CloseHandle);
  const path = Buffer.alloc(longestPath * 2);
  win32.QueryFullProcessImageNameW(helper, 0, path, dword(longestPath));
  if (textAt(path).toLowerCase() !== installedFile(helperFile).toLowerCase()) return;
  win32.TerminateProcess(helper, 0);
  win32.WaitForSingleObject(helper, patienceMs);
}
