import { parseJson } from '@idlegrid/basics';
import { pack, unpack } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';

/** A lease's fields for records given as JSON text. */
const written = (...records) => [records, { data: pack(records.map((json) => `[1,${json}]\n`).join('')) }];
const table = { layout: { format: 'table', columns: ['Amount', 'note'] } };

test('a number that a module hands back keeps its digits', async () => {
  const { module, run } = await startSlots();
  const work = await module('export default async (row) => ({ ...row, twice: row.amount * 2, note: 1 })');
  expect((await run(work, ...written('{"amount":99999999999999.99,"vat":0.20}'))).lines).toEqual([
    '{"amount":99999999999999.99,"vat":0.20,"twice":199999999999999.97,"note":1}',
  ]);
  expect((await run({ ...work, ...table }, ...written('[1.50,2.0]'))).lines).toEqual([
    '{"Amount":1.50,"note":1,"twice":3}',
  ]);
});

test("a program's lines pass untouched, both ways", async () => {
  const { program, run } = await startSlots();
  const records = [String.raw`{"b": 99999999999999.99, "2": [1.0, 1e400], "s": "\u00e9\ud83d\ude00"}`, '-0.0'];
  expect((await run(program('cat'), ...written(...records))).lines).toEqual(records);
  expect((await run(program('cat', table), ...written('[99999999999999.99,{"a": 1.0}]'))).lines).toEqual([
    '{"Amount":99999999999999.99,"note":{"a": 1.0}}',
  ]);
});

test("a map's result with half of a character is rejected with the field, from a module and a program", async () => {
  const { module, program, run } = await startSlots();
  for (const work of [await module('export default (row) => row'), program('cat')]) {
    const { results } = await run(work, [{ note: '\ud83d' }, { note: '😀' }]);
    expect(results).toMatchObject([{ final: true, message: expect.stringContaining('(at "note")') }, { note: '😀' }]);
  }
});

test('arguments, checkpoints, streams and results keep the types of numbers', async () => {
  const job = 'a'.repeat(16);
  const { module, run } = await startSlots({ maps: { [job]: ['\t \t3'] } });
  const work = await module(
    `import { context } from 'idlegrid/task';
    export default async (large, small, stream) => {
      context().checkpoint([large, small]);
      return [large + 2, small + 1n, context().restored, await Array.fromAsync(stream)];
    }`,
    { layout: { format: 'arguments' } },
  );
  const streams = [{ at: [2], job }];
  const first = await run(work, [[1e16, 5n, null]], { streams });
  const restored = unpack(first.sent('checkpoint')[0].data).toString();
  const { lines } = await run(work, [[1e16, 5n, null]], { streams, restored });
  expect(parseJson(lines[0])).toEqual([1e16 + 2, 6n, [1e16, 5n], [3n]]);
});
