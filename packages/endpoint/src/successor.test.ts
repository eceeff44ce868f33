import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { watchForSuccessor } from './successor.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function watch(ledSinceMs: () => number | undefined) {
  const findLeader = vi.fn(async () => ledSinceMs() ?? Promise.reject(new Error('nobody leads')));
  const onSucceeded = vi.fn();
  return { findLeader, onSucceeded, ...watchForSuccessor(findLeader, onSucceeded) };
}

test('a connection with a heartbeat costs no request', async () => {
  const { findLeader, heard } = watch(() => performance.now());
  for (let beat = 0; beat < 10; beat++) {
    await vi.advanceTimersByTimeAsync(7500);
    heard();
  }
  expect(findLeader).not.toHaveBeenCalled();
});

test('a silent connection is given up within a second of a new leader', async () => {
  let ledSinceMs: number | undefined;
  const { onSucceeded } = watch(() => ledSinceMs);
  await vi.advanceTimersByTimeAsync(9000);
  expect(onSucceeded).not.toHaveBeenCalled();
  ledSinceMs = performance.now();
  await vi.advanceTimersByTimeAsync(1000);
  expect(onSucceeded).toHaveBeenCalledOnce();
});

test('a slow connection is kept while its leader stays, and a closed one is watched no more', async () => {
  const ledSinceMs = performance.now() - 1;
  const { findLeader, onSucceeded, stop } = watch(() => ledSinceMs);
  await vi.advanceTimersByTimeAsync(20_000);
  stop();
  await vi.advanceTimersByTimeAsync(20_000);
  expect(findLeader).toHaveBeenCalledTimes(2);
  expect(onSucceeded).not.toHaveBeenCalled();
});
