import { PassThrough } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { followTree } from './tree.ts';

const waits = vi.hoisted(() => []);
vi.mock('@idlegrid/windows/library', () => import('../../../../test/support/fake-win32.ts'));
vi.mock('@idlegrid/windows/signalled', () => ({ signalled: () => new Promise(() => {}) }));
vi.mock('node:timers/promises', () => ({ setTimeout: () => new Promise((resolve) => waits.push(resolve)) }));

/** Ends every timer, and gives how many have been set anew. */
async function passTime() {
  for (const end of waits.splice(0)) end();
  await new Promise(setImmediate);
  return waits.length;
}

test('a frozen tree wakes the agent with no timer, and its limits are watched again after a thaw', async () => {
  const job = { processIds: () => [], readMessages: vi.fn(), kill: vi.fn() };
  const tree = followTree({ stdin: new PassThrough() }, job, async () => undefined, console.warn);
  tree.freeze();
  tree.freeze();
  expect([await passTime(), job.readMessages.mock.calls]).toEqual([0, []]);
  job.readMessages.mockReturnValue('memory');
  tree.thaw();
  await passTime();
  expect(job.kill).toHaveBeenCalled();
});
