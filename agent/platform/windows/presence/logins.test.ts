import { describe, expect, test } from 'vitest';
import { Logins, loginsAmong, silenceMs } from './logins.ts';

const user = { hasUser: true, locked: false };
const quiet = { idleMs: 600_000, fullScreen: false, microphone: false };
const noHelper = { inUse: expect.stringContaining('no helper'), fault: true };

/** Sessions 1, 2... in the given states, each with a helper that reports as given, all at time 0. */
function pcWith(states, reports = [], displayRequired = false) {
  const logins = new Logins();
  const list = (now, atMs) =>
    logins.listed(
      now.map((state, at) => ({ sessionId: at + 1, state })),
      displayRequired,
      atMs,
    );
  const helpers = reports.map((report, at) => {
    const helper = {};
    logins.reported(helper, at + 1, { ...quiet, ...report }, 0);
    return helper;
  });
  list(states, 0);
  return { logins, list, helpers };
}

describe('which sessions count', () => {
  test("every session with a user, and neither the services' nor a sign-in screen", () => {
    const sessions = [
      { id: 0, connected: false, details: undefined },
      { id: 1, connected: false, details: user },
      { id: 2, connected: true, details: { hasUser: false, locked: true } },
      { id: 3, connected: true, details: user },
      { id: 4, connected: true, details: { ...user, locked: true } },
    ];
    expect(loginsAmong(sessions, 2)).toEqual([
      { sessionId: 1, state: 'away' },
      { sessionId: 3, state: 'open' },
      { sessionId: 4, state: 'locked' },
    ]);
  });

  test('one that Windows will not describe, or a console that it hides, is open', () => {
    expect(loginsAmong([{ id: 2, connected: true, details: undefined }], 1)).toEqual([
      { sessionId: 2, state: 'open' },
      { sessionId: 1, state: 'open' },
    ]);
  });
});

test('with nobody logged in, or only behind locks, the PC is idle', () => {
  expect(pcWith([]).logins.read(0)).toEqual({ idleMs: Infinity });
  expect(pcWith(['locked', 'away']).logins.read(0)).toEqual({ idleMs: Infinity });
});

test('the latest input of any login counts, a locked one too', () => {
  expect(pcWith(['open', 'locked'], [{}, { idleMs: 40 }]).logins.read(1000)).toEqual({ idleMs: 1040 });
});

test('without a recent list of sessions it cannot tell', () => {
  expect(new Logins().read(0)).toMatchObject({ fault: true });
  expect(pcWith([]).logins.read(silenceMs + 1)).toMatchObject({ fault: true });
});

test('an open login is in use while its helper is missing, silent or gone', () => {
  expect(pcWith(['open']).logins.read(0)).toEqual(noHelper);
  const silent = pcWith(['open'], [{}]);
  silent.list(['open'], silenceMs);
  expect(silent.logins.read(silenceMs + 1)).toEqual(noHelper);
  const gone = pcWith(['open'], [{}]);
  gone.logins.lost(gone.helpers[0]);
  expect(gone.logins.read(0)).toEqual(noHelper);
});

test('no helper can declare another session idle, or take back input or a call in its own', () => {
  expect(pcWith(['open', 'open'], [{}]).logins.read(0)).toEqual(noHelper);
  const typing = pcWith(['open'], [{ idleMs: 0 }]).logins;
  typing.reported({}, 1, quiet, 10);
  expect(typing.read(10)).toEqual({ idleMs: 10 });
  const calling = pcWith(['open'], [{ microphone: true }]).logins;
  calling.reported({}, 1, quiet, 10);
  expect(calling.read(10)).toHaveProperty('inUse');
});

test('a login with no helper is idle from when it was last seen open', () => {
  const { logins, list } = pcWith(['open']);
  list(['open'], 2000);
  list(['locked'], 4000);
  expect(logins.read(5000)).toEqual({ idleMs: 3000 });
});

test('an unlock is use at once, whatever a listing that was under way says', () => {
  const { logins, list } = pcWith(['locked'], [{}]);
  logins.arrived(100);
  list(['locked'], 90);
  expect(logins.read(110)).toEqual({ idleMs: 0 });
  list(['open'], 120);
  expect(logins.read(130)).toEqual({ idleMs: 10 });
});

test('someone at a sign-in screen has used the PC, though nobody is logged in', () => {
  const { logins, list } = pcWith([]);
  logins.arrived(100);
  list([], 120);
  expect(logins.read(1100)).toEqual({ idleMs: 1000 });
});

test('a login that has ended is forgotten', () => {
  const { logins, list } = pcWith(['open'], [{ idleMs: 0 }]);
  list([], 10);
  expect(logins.read(10)).toEqual({ idleMs: Infinity });
});

test.each([
  ['open', { fullScreen: true }, false, true],
  ['open', { microphone: true }, false, true],
  ['open', {}, true, true],
  ['locked', { microphone: true }, false, true],
  ['locked', { fullScreen: true }, true, false],
  ['away', { fullScreen: true, microphone: true }, true, false],
])('%s, reporting %j, display required %s: in use is %s', (state, report, displayRequired, inUse) => {
  expect('inUse' in pcWith([state], [report], displayRequired).logins.read(0)).toBe(inUse);
});
