import { afterEach, describe, expect, test, vi } from 'vitest';
import { decide, parsePolicy } from './index.ts';

const [MB, GB] = [2 ** 20, 2 ** 30];
const mondayNoon = Date.parse('2027-01-04T12:00Z');
const hourMs = 3_600_000;
const idlePc = {
  presence: { idleMs: Infinity },
  dedicated: false,
  pausedUntil: undefined,
  timezone: 'UTC',
  cores: 8,
  otherCpu: 0,
  totalMemoryBytes: 16 * GB,
  freeMemoryBytes: 10 * GB,
  runnerMemoryBytes: 0,
  freeDiskBytes: 100 * GB,
  onBattery: false,
  temperatureC: undefined,
  blockingProgram: undefined,
};
const rulesOf = (lines) => parsePolicy(`[default]\n${lines}`).default;
const verdict = (lines, facts = {}, epochMs = mondayNoon) => decide(rulesOf(lines), { ...idlePc, ...facts }, epochMs);
const nights = 'window = [{ from = "18:00", to = "07:30" }]';

function series(lines, fact, values) {
  let previous;
  return values.map((value) => (previous = decide(rulesOf(lines), { ...idlePc, [fact]: value }, mondayNoon, previous)));
}

afterEach(() => vi.unstubAllGlobals());

test('records may be held whatever stops the work, unless the user has paused it or needs the room', () => {
  const holdBytes = (facts, lines = '') => verdict(`hold_for = "1h"\n${lines}`, facts).holdBytes;
  const inUse = { presence: { idleMs: 0 } };
  expect([holdBytes(inUse), holdBytes({}, nights), holdBytes({ onBattery: true })]).toEqual([4 * GB, 4 * GB, 4 * GB]);
  expect(holdBytes(inUse, 'hold_memory = "1GB"')).toBe(GB);
  for (const facts of [{ pausedUntil: Infinity }, { freeMemoryBytes: 2 * GB - 1 }, { freeDiskBytes: MB }])
    expect(holdBytes({ ...inUse, ...facts })).toBe(0);
});

test('an idle PC works on all its cores', () => {
  expect(verdict('')).toEqual({
    slots: 8,
    memoryBytes: 8 * GB,
    holdBytes: 0,
    cause: 'free',
    reason: '',
    idleAfterMs: 300_000,
    mayKeepAwake: true,
  });
});

test.each([
  ['in use', 'in-use', '', { presence: { idleMs: 299_999 } }, { awake: true, server: true }],
  ['in use', 'in-use', '', { presence: { idleMs: 30_000 } }, { awake: true, server: true }],
  ['in use', 'in-use', '', { presence: { idleMs: 29_999 } }, { server: true }],
  ['in use', 'in-use', '', { presence: { idleMs: NaN } }, { server: true }],
  ['in use', 'in-use', '', { presence: { inUse: 'a film is playing' } }, { server: true }],
  [
    'counted as in use: no answer',
    'presence-fault',
    '',
    { presence: { inUse: 'no answer', fault: true } },
    { server: true },
  ],
  ['busy with other programs', 'load', '', { otherCpu: 0.26 }, { awake: true, server: true }],
  ['outside its window until 18:00', 'window', nights, {}, { server: true }],
  ['a blackout date, closed until Tue 00:00', 'blackout', 'blackout = 2027-01-04', {}, {}],
  ['paused at the desk until 14:30', 'paused', '', { pausedUntil: mondayNoon + 2.5 * hourMs }, {}],
  [
    'paused at the desk until Tue 01:00',
    'paused',
    '',
    { pausedUntil: mondayNoon + 4 * hourMs, timezone: 'Asia/Tokyo' },
    {},
  ],
  ['paused at the desk', 'paused', '', { pausedUntil: Infinity }, {}],
  ['paused at the desk', 'paused', '', { pausedUntil: 1e18 }, {}],
  ['the policy gives it no cores', 'no-cores', 'cores = 0', {}, {}],
  ['on battery', 'battery', '', { onBattery: true }, {}],
  ['low on disk space', 'disk', '', { freeDiskBytes: GB - 1 }, { awake: true }],
  ['low on memory', 'memory', '', { freeMemoryBytes: 2 * GB - 1 }, { awake: true }],
  ['too hot', 'temperature', 'max_temperature = 80', { temperatureC: 81 }, { awake: true }],
  ['obs is running', 'program', '', { blockingProgram: 'obs' }, { awake: true }],
])('%s (%#)', (reason, cause, lines, facts, { awake = false, server = false }) => {
  const found = verdict(lines, facts);
  expect(found).toMatchObject({ slots: 0, cause, reason, mayKeepAwake: awake });
  expect(verdict(lines, { ...facts, dedicated: true }).slots).toBe(server ? 8 : 0);
});

test('a PC that may work on battery is still not kept awake on it', () => {
  expect(verdict('on_battery = true', { onBattery: true })).toMatchObject({ slots: 8, mayKeepAwake: false });
});

test('input stops work even with idle_after = "0s"', () => {
  const slots = [0, 249, 250].map((idleMs) => verdict('idle_after = "0s"', { presence: { idleMs } }).slots);
  expect(slots).toEqual([0, 0, 8]);
});

test('outside its window, a PC does not tell whether someone is there', () => {
  expect(verdict(nights, { presence: { idleMs: 0 } })).toEqual(verdict(nights));
});

test.each([
  ['"50%"', 7, 3],
  ['"10%"', 2, 1],
  ['"29%"', 100, 29],
  ['4', 2, 2],
  ['4', 8, 4],
  ['"100%"', 2000, 1024],
])('cores = %s of %i gives %i slots', (allowed, cores, slots) => {
  expect(verdict(`cores = ${allowed}`, { cores }).slots).toBe(slots);
});

test('the last open window sets cores and idle_after, and the pool fills in the rest', () => {
  const lines = 'cores = 6\nwindow = [{ idle_after = "1m" }, { from = "12:00", to = "13:00", cores = "25%" }]';
  expect(verdict(lines)).toMatchObject({ slots: 2, idleAfterMs: 300_000 });
  expect(verdict(lines, {}, mondayNoon + hourMs)).toMatchObject({ slots: 6, idleAfterMs: 60_000 });
  expect(verdict(lines, { dedicated: true }).slots).toBe(6);
});

describe('memory', () => {
  test("is what lies above the floor, the runners' own included, also while in use", () => {
    expect(verdict('', { freeMemoryBytes: 3 * GB, runnerMemoryBytes: 7 * GB }).memoryBytes).toBe(8 * GB);
    expect(verdict('keep_free_memory = "25%"', { presence: { idleMs: 0 } }).memoryBytes).toBe(6 * GB);
    expect(verdict('', { freeMemoryBytes: GB }).memoryBytes).toBe(0);
  });

  test('holds still while free memory jitters, and never exceeds what there is', () => {
    const free = [1, -1, 1, -1, 30, 200].map((offset) => 3 * GB + offset * MB);
    expect(series('', 'freeMemoryBytes', free).map(({ memoryBytes }) => memoryBytes / MB)).toEqual([
      1024, 960, 960, 960, 960, 1216,
    ]);
  });
});

test.each([
  ['otherCpu', [0.25, 0.26, 0.24, 0.21, 0.19, 0.24]],
  ['temperatureC', [80, 81, 79, 76, 75, 79]],
  ['freeMemoryBytes', [0, -1, 1, 127, 128, 1].map((offset) => 2 * GB + offset * MB)],
])('%s must come well back from its limit', (fact, values) => {
  expect(series('max_temperature = 80', fact, values).map(({ slots }) => slots)).toEqual([8, 0, 0, 0, 8, 8]);
});

test('a pause ends at its time', () => {
  expect([1, 0].map((ms) => verdict('', { pausedUntil: mondayNoon + ms }).cause)).toEqual(['paused', 'free']);
});

test('without windows or dates, neither Temporal, Intl nor the time zone is touched', () => {
  const touched = [];
  const watched = (target) => new Proxy(target, { get: (_, key) => (touched.push(key), target[key]) });
  vi.stubGlobal('Temporal', watched(Temporal));
  vi.stubGlobal('Intl', watched(Intl));
  decide(rulesOf('idle_after = "1m"\ncores = 2'), watched(idlePc), mondayNoon);
  expect(touched.filter((key) => key === 'timezone' || !(key in idlePc))).toEqual([]);
});
