// How Windows is to run a service: under which SID, with which privileges, and what follows a failure.
import { createHash } from 'node:crypto';
import { unless, win32 } from '../calls.ts';
import * as c from '../constants.ts';
import * as structs from '../structs.ts';
import { wideList, type Handle } from '../types.ts';

const restartDelaysMs = [5000, 30_000, 300_000];
const forgetFailuresAfterSeconds = 3600;
/**
 * The account's other privileges go, above all the one to impersonate, which leads to SYSTEM. Everyone has this one.
 * Asking for one that an office's policy has taken from the account would stop the service with error 1297.
 */
const privileges = ['SeChangeNotifyPrivilege'];

/** Windows derives a service's SID from its name, so it is known before the service exists. */
export function sidOfService(name: string): string {
  const hash = createHash('sha1').update(name.toUpperCase(), 'utf16le').digest();
  return `S-1-5-80-${[0, 4, 8, 12, 16].map((offset) => hash.readUInt32LE(offset)).join('-')}`;
}

/** `delayed` lets a PC finish starting up first. */
export function configureService(serviceName: string, command: string, { delayed }: { delayed: boolean }): void {
  using stack = new DisposableStack();
  const opened = (handle: Handle): Handle => stack.adopt(handle, win32.CloseServiceHandle);
  const manager = opened(win32.OpenSCManagerW(null, null, c.SC_MANAGER_CONNECT));
  // Setting a restart as the answer to a failure takes the right to start the service.
  const service = opened(win32.OpenServiceW(manager, serviceName, c.SERVICE_CHANGE_CONFIG | c.SERVICE_START));
  const same = c.SERVICE_NO_CHANGE;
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
    [
      c.SERVICE_CONFIG_DELAYED_AUTO_START_INFO,
      structs.SERVICE_DELAYED_AUTO_START_INFO.encode({ fDelayedAutostart: Number(delayed) }),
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
