import { expect, test, vi } from 'vitest';
import { FakeWindows } from '../../../test/support/fake-win32.ts';
import { checkSleepTimeout, watchPower } from './power.ts';
import { arrivals } from './presence/arrivals.ts';
import * as c from '@idlegrid/windows/constants';

const registered = vi.hoisted(() => []);
vi.mock('@idlegrid/windows/library', async () => ({
  ...(await import('../../../test/support/fake-win32.ts')),
  register: (_, callback) => BigInt(registered.push(callback)),
}));

async function watch() {
  const windows = new FakeWindows();
  windows.answers.PowerCreateRequest = windows.answers.CreateIoCompletionPort;
  const events = { onSleep: vi.fn(async () => {}), onWake: vi.fn() };
  return { windows, events, power: await watchPower(events, () => {}) };
}

test('one request is held while it is wanted, and a refusal is reported', async () => {
  const { windows, power } = await watch();
  for (const wanted of [true, true]) power.keepAwake(wanted);
  expect([windows.held.size, power.fault()]).toEqual([1, undefined]);
  power.keepAwake(false);
  windows.failure = (name) => (name === 'PowerSetRequest' ? c.ERROR_ACCESS_DENIED : undefined);
  power.keepAwake(true);
  expect([windows.held.size, power.fault()]).toEqual([0, expect.stringContaining('PowerSetRequest failed')]);
});

test('where Windows gives no notice of sleep, doctor names the call and a remedy', async () => {
  const windows = new FakeWindows();
  windows.failure = (name) => (/Suspend|PowerGet|PowerCreate/.test(name) ? c.ERROR_ACCESS_DENIED : undefined);
  const checks = await (await watchPower({}, () => {})).check(0);
  expect(checks.find(({ name }) => name === 'sleep notice')).toMatchObject({
    ok: false,
    detail: expect.stringContaining('RegisterSuspendResumeNotification failed with error 5'),
    remedy: expect.stringContaining('Restart'),
  });
});

test('sleep and waking are passed on', async () => {
  const { events } = await watch();
  registered.at(-1)(null, c.PBT_APMSUSPEND);
  expect([events.onSleep.mock.calls.length, events.onWake.mock.calls.length]).toEqual([1, 0]);
  registered.at(-1)(null, c.PBT_APMRESUMEAUTOMATIC);
  expect(events.onWake).toHaveBeenCalledOnce();
});

test('only a person who wakes the PC has arrived', async () => {
  await watch();
  const onArrival = vi.fn();
  arrivals.once('arrival', onArrival);
  registered.at(-1)(null, c.PBT_APMRESUMEAUTOMATIC);
  expect(onArrival).not.toHaveBeenCalled();
  registered.at(-1)(null, c.PBT_APMRESUMESUSPEND);
  expect(onArrival).toHaveBeenCalledOnce();
});

test('doctor notices a PC that sleeps before it counts as idle', () => {
  expect([0, 300_000, 300_001].map((sleepMs) => checkSleepTimeout(sleepMs, 300_000).ok)).toEqual([true, false, true]);
});
