import { describe, expect, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';

const withContext = (source) => `import { context } from 'idlegrid/task'; ${source}`;
const job = 'a'.repeat(16);

describe('an error that comes late', () => {
  test.each([
    ['at once', ''],
    ['after a timer', 'await new Promise((go) => setTimeout(go, 50));'],
    ['after work on another thread', "await promisify(pbkdf2)('a', 'b', 50_000, 8, 'sha1');"],
    [
      'beside an interval of the top level',
      'await new Promise((go) => setTimeout(go, 50));',
      'setInterval(() => {}, 50);',
    ],
    ...['setInterval(() => {}, 50);', "process.on('beforeExit', () => {});"].map((top) => [
      `after work on another thread, beside ${top}`,
      "await promisify(pbkdf2)('a', 'b', 50_000, 8, 'sha1');",
      top,
    ]),
  ])('%s gives its record no result, and crashes a runner that has it alone', async (_when, wait, top = '') => {
    const { module, run } = await startSlots();
    const work = await module(`import { pbkdf2 } from 'node:crypto'; import { promisify } from 'node:util'; ${top}
      async function check(n) { ${wait} if (n === 3) throw new Error('bad three'); }
      export default (n) => { check(n); return n; }`);
    const crashed = { cause: 'crashed', error: { message: 'bad three' } };
    const careful = await run(work, [1, 2, 3, 4], { careful: true });
    expect(careful).toMatchObject({ results: [1, 2], release: crashed });
    expect(careful.log).toMatch(/Error: bad three\n\s+at check/);
    expect(await run(work, [3])).toMatchObject({ results: [], release: { ...crashed, alone: true } });
  });

  // Record 1 throws when record 2 says so. Saving a checkpoint hands over the outcomes before it.
  const triggered = (ending) =>
    withContext(`let trigger;
      export default (n) => {
        if (n === 1) { new Promise((go) => (trigger = go)).then(() => { throw new Error('late'); }); ${ending} }
        context().checkpoint(0); trigger();
        return new Promise(() => {});
      }`);

  test('for a reported result breaks its job', async () => {
    const { module, run } = await startSlots();
    const work = await module(triggered('return n;'));
    const { results, release } = await run(work, [1, 2]);
    expect(results).toEqual([1]);
    expect(release).toMatchObject({ cause: 'broken', error: { stack: expect.stringMatching(/late\n.*task.ts/) } });
  });

  test('from an earlier call does not break the next', async () => {
    const { module, run } = await startSlots();
    const calls = await module(triggered('return n;'), { layout: { format: 'arguments' } });
    await run(calls, [[1]], { job });
    const other = await run(calls, [[2]], { job: 'b'.repeat(16) });
    expect(other.release).toMatchObject({ cause: 'crashed', alone: false });
    expect(other.log).toContain(`Job ${job} left this error behind`);
  });

  test('for a record that has failed anyway breaks nothing', async () => {
    const { module, run } = await startSlots();
    const { results, release } = await run(await module(triggered('throw new Error("first");')), [1, 2]);
    expect([results[0].message, release.cause]).toEqual(['first', 'crashed']);
  });

  test('from the top level is no record’s', async () => {
    const { module, run } = await startSlots();
    const work = await module(`let trigger;
      new Promise((go) => (trigger = go)).then(() => { throw new Error('late'); });
      export default (n) => (trigger(), n)`);
    expect(await run(work, [1], { careful: true })).toMatchObject({ results: [], release: { cause: 'broken' } });
  });

  test('between two chunks is reported with the second', async () => {
    const { module, run } = await startSlots();
    // The timer is not waited for, and is due before the runner reads its next order.
    const work = await module(`export default (n) => {
      if (n === 1) setImmediate(() => setImmediate(() => { throw new Error('late'); }).unref());
      return n === 1 ? n : new Promise(() => {});
    }`);
    expect((await run(work, [1], { job })).results).toEqual([1]);
    expect((await run(work, [2], { job })).release).toMatchObject({ cause: 'broken' });
  });

  test("is left to the task's own handler", async () => {
    const { module, run } = await startSlots();
    const work = await module(`process.on('uncaughtException', ({ message }) => console.log(message));
      export default (n) => (Promise.reject(new Error('mine')), n)`);
    expect(await run(work, [1])).toMatchObject({ results: [1], log: 'mine\n' });
  });
});

test('chunks that end together do not wait for each other, and the task sees no end of its process', async () => {
  const { module, run } = await startSlots();
  const source = `const waiting = []; process.on('beforeExit', () => console.log('exit'));
    export default (n) => new Promise((go) => waiting.push(() => go(n)) === 3 && waiting.forEach((each) => each()))`;
  const work = await module(source, { concurrency: 3, layout: { format: 'arguments' } });
  const ended = await Promise.all([1, 2, 3].map((n) => run(work, [[n]])));
  expect(ended.map(({ results, log }) => [results[0], log])).toEqual([1, 2, 3].map((n) => [n, '']));
});

describe('a callback that comes late', () => {
  test('belongs to its own record', async () => {
    const { module, run } = await startSlots();
    const work = await module(
      withContext(`const top = context(); let called;
      export default (n) => {
        if (n === 1) return new Promise((go) => (called = go));
        setTimeout(() => { context().checkpoint('stale'); top.checkpoint('stale'); called([context().id, top.id]); });
      }`),
    );
    const { results, sent } = await run(work, [0, 1], { job });
    expect(results[1]).toEqual([`${job}:0`, `${job}:0`]);
    expect(sent('checkpoint')).toEqual([]);
  });

  test('from the top level may report progress, but saves no checkpoint', async () => {
    const { module, run } = await startSlots();
    const work = await module(
      withContext(`const queue = []; setInterval(() => queue.shift()?.(), 1).unref();
      export default () => new Promise((go) => queue.push(() => {
        context().progress(1, 2);
        try { context().checkpoint(1); } catch ({ message }) { go(message); }
      }))`),
    );
    const { results, sent } = await run(work, [0]);
    expect(results[0]).toContain('Outside a record');
    expect(sent('progress')).toMatchObject([{ done: 1, total: 2 }]);
  });
});
