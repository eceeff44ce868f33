import { expect, test } from 'vitest';
import { canAllKeepAwake, combine } from './combine.ts';
import { Watcher } from './watcher.ts';

const nowMs = 100_000;
const login = (id, more = {}) => ({ id, uid: 1000, graphical: true, shown: true, locked: false, ...more });
const fact = (logins, watchers, more = {}) =>
  combine({ logins, watchers, lastInputMs: -Infinity, idleInhibited: false, ...more }, nowMs);
function watcher(id, idleMs, { uid = 1000, inhibited = false, canKeepAwake = false } = {}) {
  const made = new Watcher(uid, id);
  if (idleMs !== 'blind') made.update({ idleSinceMs: idleMs ? nowMs - idleMs : undefined, inhibited, canKeepAwake });
  return made;
}
const fault = { inUse: expect.any(String), fault: true };
const film = { inUse: expect.stringContaining('film') };

test('the latest input wins', () => {
  expect(fact([], [])).toEqual({ idleMs: Infinity });
  const logins = [login('1'), login('2')];
  expect(fact(logins, [watcher('1', 9000), watcher('2', 4000)])).toEqual({ idleMs: 4000 });
  expect(fact(logins, [watcher('1', 9000), watcher('2', 4000), watcher('2', 0)])).toEqual({ idleMs: 0 });
  expect(fact([], [watcher('1', 9000)], { lastInputMs: nowMs + 5000 })).toEqual({ idleMs: 0 });
});

test("no helper speaks for another user's login", () => {
  expect(fact([login('1')], [watcher('1', 9000, { uid: 1001 })])).toEqual(fault);
  expect(fact([login('1')], [watcher(undefined, 9000, { uid: 1001 })])).toEqual(fault);
});

test('helpers that do not know their login cover one, and only where there is no doubt', () => {
  const lost = [watcher(undefined, 9000), watcher('ended', 8000)];
  expect(fact([login('1')], lost)).toEqual({ idleMs: 8000 });
  expect(fact([login('1'), login('2')], lost)).toEqual(fault);
  expect(fact([login('1'), login('2')], [...lost, watcher('2', 7000)])).toEqual({ idleMs: 7000 });
  expect(fact([login('1'), login('2', { graphical: false })], [watcher('2', 9000)])).toEqual(fault);
});

test('a locked login still needs its helper, and a login that was switched away from does not', () => {
  expect(fact([login('1', { locked: true })], [])).toEqual(fault);
  expect(fact([login('1', { locked: true })], [watcher('1', 0)])).toEqual({ idleMs: 0 });
  expect(fact([login('1', { shown: false })], [])).toEqual({ idleMs: Infinity });
  expect(fact([login('1', { shown: false })], [watcher('1', 'blind')])).toEqual({ idleMs: Infinity });
  expect(fact([login('1')], [watcher('1', 'blind')])).toEqual(fault);
});

test('an inhibitor counts only where it can be seen', () => {
  const playing = [watcher('1', 9000, { inhibited: true })];
  expect(fact([login('1')], playing)).toEqual(film);
  expect(fact([login('1', { locked: true })], playing)).toEqual({ idleMs: 9000 });
  expect(fact([login('1', { shown: false })], playing)).toEqual({ idleMs: 9000 });
  expect(fact([login('1')], [watcher('1', 9000)], { idleInhibited: true })).toEqual(film);
  expect(fact([], [], { idleInhibited: true })).toEqual({ idleMs: Infinity });
});

test('the desktops keep the PC awake only if each one that is shown can', () => {
  const able = watcher('1', 9000, { canKeepAwake: true });
  expect(canAllKeepAwake([], [])).toBe(true);
  expect(canAllKeepAwake([login('1'), login('2', { shown: false })], [able])).toBe(true);
  expect(canAllKeepAwake([login('1'), login('2')], [able])).toBe(false);
  expect(canAllKeepAwake([login('1'), login('2')], [able, watcher('2', 9000)])).toBe(false);
});
