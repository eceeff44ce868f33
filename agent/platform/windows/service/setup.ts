// The steps of installing and removing that an MSI's tables cannot express. The MSI runs them as SYSTEM.
import { lstat, mkdir, rm } from 'node:fs/promises';
import { GridError } from '@idlegrid/basics';
import { parseLink } from '@idlegrid/protocol';
import type { PlatformCommand } from '../../platform.ts';
import { privateAccess } from '../folders.ts';
import { isWin32Error, unless, win32 } from '../win32/calls.ts';
import * as c from '../win32/constants.ts';
import { setAccess } from '../win32/security.ts';
import * as structs from '../win32/structs.ts';
import { wideList, type Handle } from '../win32/types.ts';
import { reportFailure } from './event-log.ts';
import { startHelpers, stopHelpers } from './current-logins.ts';
import { hidePolicyKey, removeEmptyPolicyKey, saveLink } from './link.ts';
import { agentFile, installedFile, serviceDataDir, serviceName, serviceSid } from './names.ts';

const restartDelaysMs = [5000, 30_000, 300_000];
const forgetFailuresAfterSeconds = 3600;
/** LocalService's other privileges go, above all the one to impersonate, which leads to SYSTEM. */
const privileges = ['SeChangeNotifyPrivilege', 'SeIncreaseQuotaPrivilege'];

export const setupCommand = installerStep({
  name: 'setup',
  description: 'prepare the installed service, and give it a link if one follows (needs admin rights)',
  async run([link]) {
    if (link) parseLink(link);
    configureService();
    await mkdir(serviceDataDir(), { recursive: true });
    if ((await lstat(serviceDataDir())).isSymbolicLink()) {
      throw new GridError(`${serviceDataDir()} is a link to another folder. Remove it, and install again.`);
    }
    await setAccess(serviceDataDir(), privateAccess(serviceSid));
    hidePolicyKey();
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

function installerStep(command: PlatformCommand): PlatformCommand {
  return {
    ...command,
    run: (...args) =>
      command.run(...args).catch((error: unknown) => {
        reportFailure(error);
        if (!isWin32Error(error, c.ERROR_ACCESS_DENIED)) throw error;
        throw new GridError(`${(error as Error).message}. Run this as an administrator.`);
      }),
  };
}

function configureService(): void {
  using stack = new DisposableStack();
  const opened = (handle: Handle): Handle => stack.adopt(handle, win32.CloseServiceHandle);
  const manager = opened(win32.OpenSCManagerW(null, null, c.SC_MANAGER_CONNECT));
  // Setting a restart as the answer to a failure takes the right to start the service.
  const service = opened(win32.OpenServiceW(manager, serviceName, c.SERVICE_CHANGE_CONFIG | c.SERVICE_START));
  // Without quotes, Windows would try C:\Program.exe first.
  const [same, command] = [c.SERVICE_NO_CHANGE, `"${installedFile(agentFile)}" service`];
  win32.ChangeServiceConfigW(service, same, same, same, command, null, null, null, null, null, null);
  const restarts = restartDelaysMs.map((Delay) => ({ Type: c.SC_ACTION_RESTART, Delay }));
  const settings: [level: number, Buffer][] = [
    [
      c.SERVICE_CONFIG_FAILURE_ACTIONS,
      structs.SERVICE_FAILURE_ACTIONSW.encode({
        dwResetPeriod: forgetFailuresAfterSeconds,
        cActions: restarts.length,
        lpsaActions: structs.SC_ACTION.encode(...restarts),
      }),
    ],
    [
      c.SERVICE_CONFIG_FAILURE_ACTIONS_FLAG,
      structs.SERVICE_FAILURE_ACTIONS_FLAG.encode({ fFailureActionsOnNonCrashFailures: 1 }),
    ],
    // Starting up is when the person at the desk needs the PC most.
    [
      c.SERVICE_CONFIG_DELAYED_AUTO_START_INFO,
      structs.SERVICE_DELAYED_AUTO_START_INFO.encode({ fDelayedAutostart: 1 }),
    ],
    [
      c.SERVICE_CONFIG_SERVICE_SID_INFO,
      structs.SERVICE_SID_INFO.encode({ dwServiceSidType: c.SERVICE_SID_TYPE_UNRESTRICTED }),
    ],
    [
      c.SERVICE_CONFIG_REQUIRED_PRIVILEGES_INFO,
      structs.SERVICE_REQUIRED_PRIVILEGES_INFOW.encode({ pmszRequiredPrivileges: wideList(privileges) }),
    ],
  ];
  // Every Windows knows all of these. Wine does not.
  for (const [level, setting] of settings) {
    unless([c.ERROR_INVALID_LEVEL], () => win32.ChangeServiceConfig2W(service, level, setting));
  }
}
