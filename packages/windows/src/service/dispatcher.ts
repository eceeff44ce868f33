// Talks to the service control manager.
import { GridError } from '@idlegrid/basics';
import { win32 } from '../calls.ts';
import * as c from '../constants.ts';
import { callbacks } from '../functions.ts';
import { addressOf, register } from '../library.ts';
import { signalled } from '../signalled.ts';
import { SERVICE_STATUS, SERVICE_TABLE_ENTRYW } from '../structs.ts';
import { wide, type Handle } from '../types.ts';

const arrivalEvents = [c.WTS_CONSOLE_CONNECT, c.WTS_REMOTE_CONNECT, c.WTS_SESSION_LOGON, c.WTS_SESSION_UNLOCK];
export const stopWithinMs = 10_000;

export interface Service {
  /** Aborts when Windows asks the service to stop, or shuts down. */
  signal: AbortSignal;
  /** After a failure, Windows starts the service again. The process must end next. */
  stopped(outcome: 'cleanly' | 'failing'): void;
}

/** Tells Windows that the service is running. `onArrival` hears that someone has logged in, unlocked or connected. */
export async function joinServiceManager(serviceName: string, onArrival = (): void => {}): Promise<Service> {
  using stack = new DisposableStack();
  const main = Promise.withResolvers<boolean>();
  const table = SERVICE_TABLE_ENTRYW.encode(
    {
      lpServiceName: wide(serviceName),
      lpServiceProc: register(callbacks.LPSERVICE_MAIN_FUNCTIONW, () => main.resolve(true)),
    },
    {},
  );
  stack.adopt(table, () => {});
  // The dispatcher returns only when the service ends, so it gets a thread of its own and not one of libuv's four.
  // Like a thread's start routine, it takes one pointer and returns 32 bits.
  const thread = win32.CreateThread(null, 0, addressOf('advapi32', 'StartServiceCtrlDispatcherW'), table, 0, null);
  const held = stack.move();
  void signalled(thread).then(() => {
    held.dispose();
    main.resolve(false);
  });
  if (!(await main.promise)) {
    throw new GridError(`Only Windows can start the service: use "sc start ${serviceName}".`);
  }

  const stopping = new AbortController();
  const handler = register(callbacks.LPHANDLER_FUNCTION_EX, (control: number, eventType: number) => {
    if (control === c.SERVICE_CONTROL_STOP || control === c.SERVICE_CONTROL_SHUTDOWN) {
      setStatus(status, { dwCurrentState: c.SERVICE_STOP_PENDING, dwCheckPoint: 1, dwWaitHint: stopWithinMs });
      stopping.abort();
    } else if (control === c.SERVICE_CONTROL_SESSIONCHANGE) {
      if (arrivalEvents.includes(eventType)) onArrival();
    } else if (control !== c.SERVICE_CONTROL_INTERROGATE) return c.ERROR_CALL_NOT_IMPLEMENTED;
    return c.NO_ERROR;
  });
  const status = win32.RegisterServiceCtrlHandlerExW(serviceName, handler, null);
  setStatus(status, {
    dwCurrentState: c.SERVICE_RUNNING,
    dwControlsAccepted: c.SERVICE_ACCEPT_STOP | c.SERVICE_ACCEPT_SHUTDOWN | c.SERVICE_ACCEPT_SESSIONCHANGE,
  });
  return {
    signal: stopping.signal,
    stopped(outcome) {
      const failure = { dwWin32ExitCode: c.ERROR_SERVICE_SPECIFIC_ERROR, dwServiceSpecificExitCode: 1 };
      setStatus(status, { dwCurrentState: c.SERVICE_STOPPED, ...(outcome === 'failing' && failure) });
    },
  };
}

function setStatus(handle: Handle, status: Parameters<typeof SERVICE_STATUS.encode>[0]): void {
  win32.SetServiceStatus(handle, SERVICE_STATUS.encode({ dwServiceType: c.SERVICE_WIN32_OWN_PROCESS, ...status }));
}
