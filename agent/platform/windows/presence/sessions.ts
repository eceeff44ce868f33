// Asks Windows which logins there are: at the console, over RDP, and switched away from.
import { slowQuestions, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { WTS_SESSION_INFOW, WTSINFOEXW } from '@idlegrid/windows/structs';
import { loginsAmong, type Login, type Session } from './logins.ts';

export interface Survey {
  logins: Login[];
  /** A program, such as a film player, is keeping the display on. */
  displayRequired: boolean;
  /** Windows did not say whether some session is locked. */
  lockUnknown: boolean;
}

const connectedStates = [c.WTSActive, c.WTSConnected, c.WTSConnectQuery, c.WTSShadow];
const noConsole = 0xffff_ffff;

export async function survey(): Promise<Survey> {
  const sessions: Session[] = [];
  for (const { SessionId: id, State: state } of await enumerate()) {
    const connected = connectedStates.includes(state);
    // The other states are those of listeners, and of sessions on their way up or down.
    const isAsked = id !== 0 && (connected || state === c.WTSDisconnected);
    sessions.push({ id, connected, details: isAsked ? await detailsOf(id) : { hasUser: false, locked: false } });
  }
  const consoleId = win32.WTSGetActiveConsoleSessionId();
  return {
    logins: loginsAmong(sessions, consoleId === noConsole ? undefined : consoleId),
    displayRequired: await isDisplayRequired(),
    lockUnknown: sessions.some(({ details }) => !details),
  };
}

async function enumerate(): Promise<{ SessionId: number; State: number }[]> {
  using stack = new DisposableStack();
  const [out, count] = [Buffer.alloc(8), Buffer.alloc(4)];
  await slowQuestions.WTSEnumerateSessionsW(null, 0, 1, out, count);
  const list = stack.adopt(out.readBigUInt64LE(), win32.WTSFreeMemory);
  return Array.from({ length: count.readUInt32LE() }, (_, index) => WTS_SESSION_INFOW.decode(list, index));
}

async function detailsOf(id: number): Promise<Session['details']> {
  const [out, bytes] = [Buffer.alloc(8), Buffer.alloc(4)];
  const answered = await slowQuestions
    .WTSQuerySessionInformationW(null, id, c.WTSSessionInfoEx, out, bytes)
    .catch(() => 0);
  if (!answered) return undefined;
  using stack = new DisposableStack();
  const { Level, Data } = WTSINFOEXW.decode(stack.adopt(out.readBigUInt64LE(), win32.WTSFreeMemory));
  const { UserName, SessionFlags } = Data.WTSInfoExLevel1;
  return Level === 1 ? { hasUser: UserName !== '', locked: SessionFlags === c.WTS_SESSIONSTATE_LOCK } : undefined;
}

/** ES_SYSTEM_REQUIRED does not count: the agent sets it itself. */
async function isDisplayRequired(): Promise<boolean> {
  const state = Buffer.alloc(4);
  await slowQuestions.CallNtPowerInformation(c.SystemExecutionState, null, 0, state, state.length);
  return (state.readUInt32LE() & c.ES_DISPLAY_REQUIRED) !== 0;
}
