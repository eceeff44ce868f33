import { expect, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';

test('a generator gives all its results or none, within the limits', async () => {
  const { module, run } = await startSlots();
  const work = await module(
    `import { context } from 'idlegrid/task';
    export default async function* (how) {
      if (how === 'none') return;
      context().checkpoint('before the first yield');
      yield how + '\\x1e\\n';
      await new Promise(setImmediate);
      if (how === 'throws') throw new RangeError('midway');
      if (how === 'bad') yield { a: NaN };
      if (how === 'saves') context().checkpoint(1);
      if (how === 'id') yield context().id.split(':')[1];
      if (how === 'large') for (;;) yield 'é'.repeat(1e6);
      if (how === 'endless') yield* (function* () { for (;;) yield 0; })();
    }`,
    { concurrency: 3 },
  );
  const { lines } = await run(work, ['one', 'none', 'id', 'throws', 'bad', 'saves', 'large', 'endless']);
  expect(lines.slice(0, 3)).toEqual(['"one\\u001e\\n"', '', '"id\\u001e\\n"\x1e"2"']);
  expect(lines.slice(3).map((line) => JSON.parse(line.slice(1)))).toMatchObject([
    { name: 'RangeError', message: 'midway' },
    { final: true, message: 'Result 2 cannot be stored: JSON cannot hold NaN (at "a").' },
    { message: expect.stringContaining('cannot follow a yield') },
    { final: true, message: expect.stringContaining('16MB in all') },
    { final: true, message: expect.stringContaining('1,000,000 results') },
  ]);
});

test("a call's generator gives an array, and one that would give a file does not start", async () => {
  const { module, run } = await startSlots();
  const source = 'export default function* (count) { for (let n = 0; n < count; n++) yield n; }';
  const calls = await module(source, { layout: { format: 'arguments' } });
  expect((await run(calls, [[0], [3]])).lines).toEqual(['[]', '[0,1,2]']);
  expect((await run(await module(source, { output: '{}.txt' }), [1])).release).toMatchObject({
    cause: 'unstartable',
    error: { message: expect.stringContaining('write them into context().out') },
  });
});
