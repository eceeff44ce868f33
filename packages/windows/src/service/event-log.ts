import { messageOf } from '@idlegrid/basics';
import { win32 } from '../calls.ts';
import { EVENTLOG_ERROR_TYPE } from '../constants.ts';
import { koffi } from '../koffi.ts';
import { handleList, wide } from '../types.ts';

const longestText = 30_000;

/** Puts a failure in the Application log: neither a service nor an installer's step has a console. */
export function reportFailure(serviceName: string, error: unknown): void {
  try {
    using stack = new DisposableStack();
    const source = stack.adopt(win32.RegisterEventSourceW(null, serviceName), win32.DeregisterEventSource);
    const text = stack.adopt(wide(messageOf(error).slice(0, longestText)), () => {});
    win32.ReportEventW(source, EVENTLOG_ERROR_TYPE, 0, 1, null, 1, 0, handleList([koffi().address(text)]), null);
  } catch {
    // The first failure is the one that matters, and the caller goes on to fail with it.
  }
}
