// Keeps the PC awake while it works, and hears of sleep.
import { formatDuration, messageOf } from '@idlegrid/basics';
import type { Check, Platform } from '../platform.ts';
import { arrivals } from './presence/arrivals.ts';
import { slowOrders, slowQuestions, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { callbacks } from '@idlegrid/windows/functions';
import { register } from '@idlegrid/windows/library';
import { DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS, REASON_CONTEXT } from '@idlegrid/windows/structs';
import { guid, wide, type Handle } from '@idlegrid/windows/types';

export const watchPower: Platform['watchPower'] = async (events, log) => {
  const subscription = DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS.encode({
    // Windows cannot be made to wait. Runners die at once; a message that does not get out costs only the lease's grace.
    Callback: register(callbacks.PDEVICE_NOTIFY_CALLBACK_ROUTINE, (_context: unknown, type: number) => {
      if (type === c.PBT_APMSUSPEND) events.onSleep().catch((error: unknown) => log(messageOf(error)));
      if (type === c.PBT_APMRESUMEAUTOMATIC) events.onWake();
      // This follows only where a person woke the PC, and not a timer or the network.
      if (type === c.PBT_APMRESUMESUSPEND) arrivals.emit('arrival');
      return c.NO_ERROR;
    }),
  });
  const stack = new DisposableStack();
  stack.adopt(subscription, () => {});
  let deafness: string | undefined;
  try {
    const registration = await slowOrders.RegisterSuspendResumeNotification(subscription, c.DEVICE_NOTIFY_CALLBACK);
    // It waits for a running callback, which waits for the main thread.
    stack.defer(() => void slowOrders.UnregisterSuspendResumeNotification(registration).catch(() => {}));
  } catch (error) {
    deafness = messageOf(error);
  }

  let request: Handle | undefined;
  let refusal: string | undefined;
  const keepAwake = (wanted: boolean): void => {
    try {
      if (wanted) request ??= holdAwake();
      else if (request) release(request);
      refusal = undefined;
    } catch (error) {
      refusal = `Windows will not stay awake: ${messageOf(error)}`;
    }
    if (!wanted) request = undefined;
  };

  return {
    keepAwake,
    fault: () => refusal,
    check: async (idleAfterMs) => [
      checkKeepAwake(),
      checkSleepNotice(deafness),
      await sleepAfterMs().then(
        (sleepMs) => checkSleepTimeout(sleepMs, idleAfterMs),
        (error: unknown) => ({ name: 'sleep timeout', ok: true, detail: `not known: ${messageOf(error)}` }),
      ),
    ],
    close() {
      keepAwake(false);
      stack.dispose();
    },
  };
};

/** The reason shows in `powercfg /requests`. */
function holdAwake(): Handle {
  const reason = REASON_CONTEXT.encode({
    Version: c.POWER_REQUEST_CONTEXT_VERSION,
    Flags: c.POWER_REQUEST_CONTEXT_SIMPLE_STRING,
    Reason: { SimpleReasonString: wide('Idlegrid is working on a job') },
  });
  using stack = new DisposableStack();
  const request = stack.adopt(win32.PowerCreateRequest(reason), win32.CloseHandle);
  win32.PowerSetRequest(request, c.PowerRequestSystemRequired);
  stack.move();
  return request;
}

function release(request: Handle): void {
  using stack = new DisposableStack();
  win32.PowerClearRequest(stack.adopt(request, win32.CloseHandle), c.PowerRequestSystemRequired);
}

function checkKeepAwake(): Check {
  const name = 'keep awake';
  try {
    release(holdAwake());
    return { name, ok: true, detail: 'Windows accepts the request' };
  } catch (error) {
    return { name, ok: false, detail: messageOf(error), remedy: 'Set the power plan not to sleep on mains.' };
  }
}

function checkSleepNotice(deafness: string | undefined): Check {
  const name = 'sleep notice';
  if (!deafness) return { name, ok: true, detail: 'work stops before the PC sleeps' };
  const remedy = 'Restart the agent. Until then, the work of a sleeping PC goes to others only when it is missed.';
  return { name, ok: false, detail: deafness, remedy };
}

/** On mains. Zero is never. */
async function sleepAfterMs(): Promise<number> {
  using stack = new DisposableStack();
  const [out, seconds] = [Buffer.alloc(8), Buffer.alloc(4)];
  await slowQuestions.PowerGetActiveScheme(null, out);
  const scheme = stack.adopt(out.readBigUInt64LE(), win32.LocalFree);
  const [group, setting] = [guid(c.GUID_SLEEP_SUBGROUP), guid(c.GUID_STANDBY_TIMEOUT)];
  await slowQuestions.PowerReadACValueIndex(null, scheme, group, setting, seconds);
  return seconds.readUInt32LE() * 1000;
}

export function checkSleepTimeout(sleepMs: number, idleAfterMs: number): Check {
  const name = 'sleep timeout';
  if (sleepMs === 0) return { name, ok: true, detail: 'the PC never sleeps on mains' };
  const detail = `the PC sleeps after ${formatDuration(sleepMs)}, and idle_after is ${formatDuration(idleAfterMs)}`;
  if (idleAfterMs < sleepMs) return { name, ok: true, detail };
  return {
    name,
    ok: false,
    detail,
    remedy: "It sleeps before work can start. Shorten idle_after, or lengthen the power plan's timeout.",
  };
}
