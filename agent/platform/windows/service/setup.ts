// The steps of installing and removing that an MSI's tables cannot express. The MSI runs them as SYSTEM.
import { existsSync } from 'node:fs';
import { lstat, mkdir, rm } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { GridError } from '@idlegrid/basics';
import { parseLink } from '@idlegrid/protocol';
import { isWin32Error } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { readText } from '@idlegrid/windows/registry';
import { privateAccess, setAccess } from '@idlegrid/windows/security';
import { reportFailure } from '@idlegrid/windows/service/event-log';
import { truePath, whyUnsafe } from '@idlegrid/windows/service/program-folder';
import { configureService } from '@idlegrid/windows/service/settings';
import type { Check, PlatformCommand } from '../../platform.ts';
import { startHelpers, stopHelpers } from './current-logins.ts';
import { hidePolicyKey, removeEmptyPolicyKey, saveLink } from './link.ts';
import { agentFile, installedFile, runner } from './files.ts';
import { installKey, serviceDataDir, serviceName, serviceSid } from './names.ts';
import { saveProxy } from './proxy.ts';

/** A runner is LocalService, and at the full level a container as well. Users get nothing. */
const runnerAccess = 'D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FRFX;;;LS)(A;OICI;FRFX;;;S-1-15-2-1)';

export const setupCommand = installerStep({
  name: 'setup',
  description: 'prepare the installed service, and give it the link or --proxy URL that follows (needs admin rights)',
  async run(args) {
    const { values, positionals } = parseArgs({ args, options: { proxy: { type: 'string' } }, allowPositionals: true });
    const [link] = positionals;
    if (link) parseLink(link);
    // An upgrade must stay where the data is, so there `doctor` reports the folder instead.
    const danger = existsSync(serviceDataDir()) ? undefined : whyUnsafe(installedFile('.'));
    if (danger) throw new GridError(`The agent is not safe here: ${danger}. Install it in the default folder.`);
    // Without quotes, Windows would try C:\Program.exe first.
    configureService(serviceName, `"${installedFile(agentFile)}" service`, { delayed: true });
    await mkdir(serviceDataDir(), { recursive: true });
    if ((await lstat(serviceDataDir())).isSymbolicLink()) {
      throw new GridError(`${serviceDataDir()} is a link to another folder. Remove it, and install again.`);
    }
    await setAccess(serviceDataDir(), privateAccess(serviceSid));
    await setAccess(installedFile(runner.folder), runnerAccess);
    hidePolicyKey();
    if (values.proxy) await saveProxy(values.proxy);
    if (link) await saveLink(link);
    await startHelpers();
  },
});

export const teardownCommand = installerStep({
  name: 'teardown',
  description: 'undo setup; "upgrade" keeps the data (run by the installer)',
  async run([reason]) {
    await stopHelpers();
    if (reason === 'upgrade') return;
    await rm(serviceDataDir(), { recursive: true, force: true, maxRetries: 10 });
    removeEmptyPolicyKey();
  },
});

export function checkProgramFolder(): Check {
  const name = 'program folder';
  const problem = whyUnsafe(installedFile('.'));
  if (!problem) return { name, ok: true, detail: 'users cannot change the program' };
  return { name, ok: false, detail: problem, remedy: 'Remove the agent, and install it in the default folder.' };
}

function installerStep(command: PlatformCommand): PlatformCommand {
  return {
    ...command,
    async run(...args) {
      try {
        refuseCopy(command.name);
        await command.run(...args);
      } catch (error) {
        reportFailure(serviceName, error);
        if (!isWin32Error(error, c.ERROR_ACCESS_DENIED)) throw error;
        throw new GridError(`${(error as Error).message}. Run this as an administrator.`);
      }
    },
  };
}

/** Run from a copy, a step would point the service and the helpers at a folder that anyone may be able to change. */
function refuseCopy(step: string): void {
  const installed = readText(c.HKEY_LOCAL_MACHINE, installKey, 'InstallDir');
  if (installed === undefined) throw new GridError('The agent is not installed on this PC. Install its MSI first.');
  if (truePath(installed) === truePath(installedFile('.'))) return;
  throw new GridError(`This is not the installed agent. Run "${installed}${agentFile}" ${step}.`);
}
