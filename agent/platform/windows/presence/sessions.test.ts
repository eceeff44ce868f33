import koffi from 'koffi';
import { expect, test, vi } from 'vitest';
import { FakeWindows } from '../../../../test/support/fake-win32.ts';
import * as c from '@idlegrid/windows/constants';
import { WTS_SESSION_INFOW, WTSINFOEXW } from '@idlegrid/windows/structs';
import { survey } from './sessions.ts';

vi.mock('@idlegrid/windows/library', () => import('../../../../test/support/fake-win32.ts'));

test("Windows' sessions are read with their lock states, and no name is kept", async () => {
  const [locked, unlocked, unknown, listening] = [0, 1, -1, 6];
  const sessions = [
    { SessionId: 0, State: c.WTSDisconnected },
    { SessionId: 1, State: c.WTSActive, UserName: 'a', SessionFlags: locked },
    { SessionId: 2, State: c.WTSActive, UserName: 'b', SessionFlags: unlocked },
    { SessionId: 3, State: c.WTSDisconnected, UserName: 'c', SessionFlags: unlocked },
    { SessionId: 4, State: c.WTSConnected, UserName: '', SessionFlags: unknown },
    { SessionId: 5, State: c.WTSShadow, UserName: 'd', SessionFlags: unknown },
    { SessionId: 6, State: c.WTSActive },
    { SessionId: 65_536, State: listening },
  ];
  const windows = new FakeWindows();
  const give = (out, memory) => {
    out.writeBigUInt64LE(koffi.address(memory));
    windows.held.set(koffi.address(memory), { memory });
  };
  Object.assign(windows.answers, {
    WTSEnumerateSessionsW(_server, _reserved, _version, out, count) {
      count.writeUInt32LE(sessions.length);
      give(out, WTS_SESSION_INFOW.encode(...sessions));
    },
    WTSQuerySessionInformationW: (_server, id, _class, out) =>
      give(out, WTSINFOEXW.encode({ Level: 1, Data: { WTSInfoExLevel1: sessions[id] } })),
    // The agent's own wish to stay awake.
    CallNtPowerInformation: (_level, _in, _length, out) => void out.writeUInt32LE(1),
  });
  windows.failure = (name, [, id]) =>
    name === 'WTSQuerySessionInformationW' && id === 6 ? c.ERROR_ACCESS_DENIED : undefined;

  expect(await survey()).toEqual({
    logins: [
      { sessionId: 1, state: 'locked' },
      { sessionId: 2, state: 'open' },
      { sessionId: 3, state: 'away' },
      { sessionId: 5, state: 'open' },
      { sessionId: 6, state: 'open' },
    ],
    displayRequired: false,
    lockUnknown: true,
  });
  expect(windows.held.size).toBe(0);
});
