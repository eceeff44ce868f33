import { limits, unpack } from '@idlegrid/protocol';
import { describe, expect, test } from 'vitest';
import { describeNeeding } from '../../test/support/needs.ts';
import { startSlots } from '../../test/support/slots-rig.ts';

const withContext = (source) => `import { context } from 'idlegrid/task'; ${source}`;
const calls = { layout: { format: 'arguments' } };
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

describe('outcomes', () => {
  test('each record gets a result, a skip or a failure, and the chunk goes on', async () => {
    const { module, run } = await startSlots();
    const work = await module(`export default (n) => {
      if (n === 1) return undefined;
      if (n === 2) throw new RangeError('two');
      if (n === 3) return Promise.reject('three');
      if (n === 4) return { then: (give) => give('late') };
      if (n === 5) throw new Error('x'.repeat(20000));
      return n === 0 ? null : n;
    }`);
    const { results } = await run(work, upTo(8), { problems: { 6: 'too many fields' } });
    expect(results).toMatchObject([
      null,
      undefined,
      { name: 'RangeError', message: 'two' },
      { name: 'Error', message: 'three' },
      'late',
      { message: expect.stringMatching(new RegExp(`^x{${limits.errorLength - 1}}…$`)) },
      { message: 'too many fields', final: true },
      7,
    ]);
    expect(results[2].final).toBeUndefined();
  });

  test('what JSON cannot hold, or what is too large, fails for good', async () => {
    const { module, run } = await startSlots();
    const work = await module(`const cycle = { a: [] }; cycle.a.push(cycle, cycle);
      export default (n) => [{ a: [NaN] }, cycle, { m: new Map() }, () => 1, 'é'.repeat(9e6), new Date(0)][n]`);
    const { results } = await run(work, upTo(6));
    expect(results.pop()).toBe('1970-01-01T00:00:00.000Z');
    expect(results).toMatchObject(
      ['NaN', 'circular', 'a Map', 'a function', '16MB'].map((cause) => ({
        final: true,
        message: expect.stringContaining(cause),
      })),
    );
  });

  test('large integers keep their digits', async () => {
    const { module, run } = await startSlots();
    const work = await module('export default ({ id }) => ({ next: id + 1n })');
    expect((await run(work, [{ id: 12345678901234567890n }])).lines).toEqual(['{"next":12345678901234567891}']);
  });

  test('large results are cut into pieces within the limit', async () => {
    const { module, run } = await startSlots();
    const work = await module(`export default (bytes) => 'x'.repeat(bytes)`);
    const sizes = [1e5, 8e5, 16e6, 16e6, 3];
    const { results, sent } = await run(work, sizes);
    expect(results.map((text) => text.length)).toEqual(sizes);
    for (const { data } of sent('piece')) expect(unpack(data).length).toBeLessThanOrEqual(limits.blockBytes);
  });

  test("a stack names the author's files and lines, and nothing else", async () => {
    const { module, run } = await startSlots();
    const imports = {
      '../lib/check (é).ts': 'type A = 1;\n\nexport function check(): A {\n  throw new Error("no");\n}',
    };
    const work = await module(
      `import { check } from '../lib/check (é).ts';\nexport default function clean() {\n  [1].map(check);\n}`,
      { imports },
    );
    const [{ stack }] = (await run(work, [1])).results;
    expect(stack).toBe('Error: no\n    at check (../lib/check (é).ts:4:9)\n    at clean (task.ts:3:7)');
  });

  test('a careful chunk reports each outcome by itself', async () => {
    const { module, run } = await startSlots();
    const { sent } = await run(await module('export default (n) => n'), upTo(3), { careful: true, first: 10 });
    expect(sent('piece').map(({ first }) => first)).toEqual([10, 11, 12]);
  });
});

describe('printing', () => {
  const noisy = `import { writeSync } from 'node:fs';
    console.log('loading');
    export default (n) => {
      console.log('log', n); process.stderr.write('err\\n'); writeSync(1, '"raw"\\n\\x01');
      return n;
    }`;

  test('goes to the log, before the last piece, and never into results', async () => {
    const { module, run } = await startSlots();
    const { results, log, messages } = await run(await module(noisy), [1, 2]);
    expect(results).toEqual([1, 2]);
    expect(log).toBe('loading\nlog 1\nerr\n"raw"\n\x01log 2\nerr\n"raw"\n\x01');
    expect(messages.at(-1).type).toBe('piece');
  });

  test('is bounded', async () => {
    const { module, run } = await startSlots();
    const work = await module(`export default (n) => (console.log('y'.repeat(1000)), n)`);
    const { results, log } = await run(work, upTo(20_000));
    expect(results).toEqual(upTo(20_000));
    expect(log.length).toBeLessThan(2e6);
    expect(log).toContain('prints too fast');
  });

  describeNeeding(['bwrap'], 'by a child that inherits the output', () => {
    test('stays out of results', async () => {
      const { module, run } = await startSlots({ level: 'full' });
      const work = await module(`import { execSync } from 'node:child_process';
        export default (n) => (execSync('echo 99', { stdio: ['ignore', 'inherit', 'inherit'] }), String(n).repeat(1e5))`);
      const { results, log } = await run(work, upTo(3));
      expect(results).toEqual(upTo(3).map((n) => String(n).repeat(1e5)));
      expect(log).toBe('99\n99\n99\n');
    });
  });
});

describe('context', () => {
  test('gives params and files at the top level, and an id for each record', async () => {
    const { module, run } = await startSlots();
    const source = withContext(`import { readFileSync } from 'node:fs';
      const top = context();
      const word = readFileSync(top.file('data/word.txt'), 'utf8') + top.params.mark;
      export default (n) => n ? context().file('other') : [word, context().id, top.id];`);
    const work = await module(source, { params: { mark: '!' }, files: { 'data/word.txt': 'hello' } });
    const { results, job } = await run(work, [0, 1], { first: 5 });
    expect(results[0]).toEqual(['hello!', `${job}:5`, `${job}:5`]);
    expect(results[1].message).toBe('The task has no file named "other". It has: data/word.txt.');
  });

  // No record ends until all have begun, and they end in reverse.
  const gathering = withContext(`const waiting = [];
    export default async (n) => {
      await new Promise((go) => { if (waiting.unshift(go) === 4) waiting.splice(0).forEach((each) => each()); });
      console.log(n);
      return [n, context().id];
    }`);

  test("follows a map's concurrent records, whose outcomes stay in order", async () => {
    const { module, run } = await startSlots();
    const { results, job } = await run(await module(gathering, { concurrency: 4 }), upTo(8));
    expect(results).toEqual(upTo(8).map((n) => [n, `${job}:${n}`]));
  });

  test('follows concurrent calls on one slot, each with its own log', async () => {
    const { module, run } = await startSlots();
    const work = await module(gathering, { concurrency: 4, ...calls });
    for (const [n, { results, job, log }] of (await Promise.all(upTo(8).map((n) => run(work, [[n]])))).entries()) {
      expect([results, log]).toEqual([[[n, `${job}:0`]], `${n}\n`]);
    }
  });

  test('the last checkpoint comes after earlier outcomes and before a restart, even a caught one', async () => {
    const { module, run } = await startSlots();
    const work = await module(
      withContext(`export default (n) => {
      const { restored, checkpoint, progress, restart } = context();
      if (n === 0) return restored;
      for (let step = 1; step <= 500; step++) { checkpoint({ step }); progress(step, 500); }
      try { restart({ delay: '2s' }); } catch { return 'caught'; }
    }`),
    );
    const { results, messages, sent } = await run(work, [0, 1], { restored: '{"step":7}\n' });
    expect(results).toMatchObject([{ step: 7 }, { restart: { delayMs: 2000, charged: false } }]);
    const order = messages.map(({ type }) => type).filter((type) => type !== 'progress');
    expect(order.join(' ')).toMatch(/^started piece( checkpoint){1,30} piece$/);
    expect(unpack(sent('checkpoint').at(-1).data).toString()).toBe('{"step":500}\n');
    expect(sent('progress')[0]).toMatchObject({ done: 1, total: 500 });
    expect(sent('progress').length).toBeLessThan(100);
  });
});

test('the last progress of a burst arrives while the task waits', async () => {
  const { module, lease } = await startSlots();
  const source = withContext(
    'export default () => new Promise(() => [1, 2, 3].forEach((n) => context().progress(n, 4)))',
  );
  const { sent } = lease(await module(source), [0]);
  await expect.poll(() => sent('progress').at(-1)).toMatchObject({ done: 3, total: 4 });
});

describe('calls', () => {
  test('spread their arguments, and undefined is null', async () => {
    const { module, run } = await startSlots();
    const work = await module('export const add = (a, b) => b && a + b', { export: 'add', ...calls });
    expect((await run(work, [[1, 2]])).lines).toEqual(['3']);
    expect((await run(work, [[1]])).lines).toEqual(['null']);
  });

  test("read a map's results as they need them", async () => {
    const job = 'a'.repeat(16);
    const { module, run, pulls } = await startSlots({ maps: { [job]: ['1', '', '!{}', '2', '3', '4', '5'] } });
    const work = await module(
      `export default async (most, [stream]) => {
      const seen = [];
      for await (const n of stream) if (seen.push(n) === most) break;
      return seen;
    }`,
      calls,
    );
    const streams = [{ at: [1, 0], job }];
    expect((await run(work, [[2, [null]]], { streams })).results).toEqual([[1, 2]]);
    expect(pulls).toEqual([0, 2]);
    expect((await run(work, [[9, [null]]], { streams })).results).toEqual([[1, 2, 3, 4, 5]]);
  });

  test("a step's answer names exports, and its state is JSON text", async () => {
    const { module, run } = await startSlots();
    const source = `import { call, group } from 'idlegrid/task';
      export const square = (n) => n * n;
      const hidden = () => 1;
      export default (n) => [{ state: { task: 2n ** 64n }, jobs: [group(call(square, 3))] }, {}, null, { jobs: [call(hidden)] }, 5][n];`;
    const { results } = await run(
      await module(source, { layout: { format: 'step' } }),
      upTo(5).map((n) => [n]),
    );
    expect(results).toMatchObject([
      { state: '{"task":18446744073709551616}', jobs: [{ kind: 'group', jobs: [{ task: 'square', args: ['3'] }] }] },
      {},
      null,
      { final: true, message: expect.stringContaining('"hidden", which the step\'s module does not export') },
      { final: true, message: expect.stringContaining('a step answers') },
    ]);
  });

  test('quick ones run once each, and those behind a crash run on a fresh runner', async () => {
    const { module, run } = await startSlots();
    const work = await module('let runs = 0; export default (n) => (n === 150 ? process.exit(3) : ++runs)', calls);
    const ended = await Promise.all(upTo(300).map((n) => run(work, [[n]])));
    expect(ended.splice(150, 1)[0].release).toMatchObject({ cause: 'crashed', alone: false });
    expect(ended.map(({ results }) => results[0])).toEqual([...upTo(150), ...upTo(149)].map((n) => n + 1));
    expect(ended.every(({ sent }) => sent('started').length === 1)).toBe(true);
  });

  test('quick ones do not wait behind one that hangs', async () => {
    const { module, run, lease } = await startSlots({ slots: 2 });
    const work = await module('export default (n) => { while (n === 150); return n; }', calls);
    const all = upTo(300).map((n) => lease(work, [[n]]));
    const ended = await Promise.all(all.toSpliced(150, 1).map(({ ended }) => ended));
    expect(ended.map(({ results }) => results[0])).toEqual(upTo(300).toSpliced(150, 1));
    expect((await run(work, [[1]])).results).toEqual([1]);
  });
});

describe('a runner that fails', () => {
  test.each([
    ['process.exit(3)', {}, 'The task exited with status 3.'],
    ['return new Promise(() => setTimeout(() => { throw new Error("stray"); }))', {}, 'stray'],
    ['for (;;);', { timeoutMs: 1000 }, 'more than 1s. Raise --timeout'],
    ['return new Promise(() => {})', { timeoutMs: 1000 }, 'more than 1s. Raise --timeout'],
    ['for (const all = []; ; ) all.push({ all, at: all.length })', { memoryBytes: 2 ** 27 }, '128MB. Raise --memory'],
    [
      'for (const all = []; all.length < 1e6; ) if (all.length < 30) all.push(Buffer.alloc(1e7, 1))',
      { memoryBytes: 2 ** 27 },
      '128MB. Raise --memory',
    ],
  ])('by %s keeps the records before and names the cause', async (fault, options, message) => {
    const { module, run } = await startSlots();
    const work = await module(`export default (n) => { if (n === 2) { ${fault} } return n; }`, options);
    const { results, release } = await run(work, upTo(4), { careful: true });
    expect(results).toEqual([0, 1]);
    expect(release).toMatchObject({
      cause: 'crashed',
      alone: true,
      error: { message: expect.stringContaining(message) },
    });
  });

  test.each([
    ['throw new Error("no config"); export default () => 1', 'no config'],
    ['export const other = () => 1', 'no default function. Write "export default function". It exports: other.'],
    ['process.exit(4); export default () => 1', 'While it loaded, the task exited with status 4.'],
  ])('to load %s is unstartable', async (source, message) => {
    const { module, run } = await startSlots();
    const { release } = await run(await module(source), [1]);
    expect(release).toMatchObject({ cause: 'unstartable', error: { message: expect.stringContaining(message) } });
  });

  test('extendDeadline holds for its own record only', async () => {
    const { module, run } = await startSlots();
    const source = withContext(`export default async (n) => {
      if (n === 0) context().extendDeadline(3_600_000);
      await new Promise((go) => setTimeout(go, n === 0 ? 2000 : 3_600_000));
      return n;
    }`);
    const { results, release } = await run(await module(source, { timeoutMs: 1000 }), [0, 1]);
    expect([results, release.error.name]).toEqual([[0], 'Timeout']);
  });
});

test('a yield keeps finished records and the last checkpoint, and returns the reserve', async () => {
  const { module, lease, giveWay } = await startSlots();
  const work = await module(
    withContext(`export default (n) => {
    if (n < 50) return n;
    context().checkpoint(1); context().checkpoint(2); console.log('stuck'); for (;;);
  }`),
  );
  const [running, reserve] = [lease(work, upTo(100)), lease(work, upTo(100))];
  await running.printed('stuck');
  giveWay();
  await Promise.all([running.ended, reserve.ended]);
  expect(running.results).toEqual(upTo(50));
  expect(unpack(running.sent('checkpoint').at(-1).data).toString()).toBe('2\n');
  expect([running.release.cause, reserve.release.cause]).toEqual(['yielded', 'returned']);
});

test('a runner stays warm only for the same code, params and limits', async () => {
  const { module, run } = await startSlots();
  const work = await module('let runs = 0; export default () => ++runs');
  const runsFor = async (changes) => (await run({ ...work, ...changes }, [0])).results[0];
  expect([await runsFor({}), await runsFor({ priority: 5 })]).toEqual([1, 2]);
  expect([await runsFor({ task: { ...work.task, params: { a: 'b' } } }), await runsFor({})]).toEqual([1, 1]);
  expect(await runsFor({ memoryBytes: 2 ** 28 })).toBe(1);
});
