import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { outcomesOf, valuesOf } from '../../../../test/support/records.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { sheetOf, workbookOf } from '../../../../test/support/workbooks.ts';
import { readFile } from '../read/file.ts';
import { checkOutput, writeResults } from '../write/results.ts';
import { FormatLimit } from '../write/writer.ts';

const json = { format: 'json' } as const;

async function thereAndBack(outcomes, options = {}) {
  const path = join(tempDir(), 'out.xlsx');
  await writeResults(path, json, outcomes, options);
  return valuesOf(await readFile(path, options));
}

test('values keep their types, and a late field gets its column', async () => {
  const results = [{ a: '007', b: 1.5, c: true }, undefined, { a: '=1+1', b: null, c: [1, { x: 2n }], d: 0.1 + 0.2 }];
  expect(await thereAndBack(outcomesOf(results))).toEqual([
    { a: '007', b: 1.5, c: true, d: '' },
    { a: '=1+1', b: '', c: '[1,{"x":2}]', d: 0.30000000000000004 },
  ]);
});

test.each([
  ['999999999999999', 999999999999999],
  ['-999999999999999', -999999999999999],
  ['1234567890123456', '1234567890123456'],
  ['-12345678901234567890123', '-12345678901234567890123'],
  ['99999999999999.99', '99999999999999.99'],
  ['1e999', '1e999'],
  ['1.50', 1.5],
  ['1e+300', 1e300],
])('the number %s loses no digit', async (number, value) => {
  expect(await thereAndBack([Buffer.from(`${number}\n`)])).toEqual([{ result: value }]);
});

test('any text comes back as it was', async () => {
  const pieces = [
    ...Array.from('\0\x07\t\r\n &<>"\'_x4é😀\ufffe\uffff'),
    '\ud800',
    '_x0041',
    '_x005F_',
    ']]>',
    '&amp;',
  ];
  const texts = await fc.sample(fc.string({ unit: fc.constantFrom(...pieces), minLength: 1 }), {
    seed: 1,
    numRuns: 3000,
  });
  const results = texts.map((text, id) => ({ id, text }));
  expect(await thereAndBack(outcomesOf(results))).toEqual(results);
});

test('dates and times are written as such in the columns that held them, and nowhere else', async () => {
  const [input, output] = [join(tempDir(), 'in.xlsx'), join(tempDir(), 'out.xlsx')];
  const sheet = sheetOf([
    ['Day', 'took', 'text'],
    ['unknown', ['s="2"', '<v>0.5</v>'], '2024-03-01'],
    [['s="1"', '<v>45352</v>']],
  ]);
  writeFileSync(input, await workbookOf({ sheets: { Data: sheet }, formats: [14, 20] }));
  const records = await readFile(input);
  records.close();
  expect(records.layout.types).toEqual(['date', 'time(MILLIS)', '']);

  const days = ['2024-03-01', '1900-03-01T00:00:00', '9999-12-31T23:59:59.999'];
  const times = ['00:00:00', '08:15:01.250', '137:30:00'];
  const inexact = [
    'unknown',
    '2023-02-30',
    '2024-13-01',
    '1899-12-31',
    '2024-03-01T12:00:00.0000001',
    '9999-12-31T23:59:59.999999',
    '9999-12-31T23:00:00-05',
  ];
  const results = [
    ...days.map((day, n) => ({ text: day, day, took: times[n] })),
    ...inexact.map((day) => ({ text: '08:15:00', day, took: '-03:00:00' })),
  ];
  await writeResults(output, records.layout, outcomesOf(results));
  const written = await readFile(output);
  expect(written.layout.types).toEqual(['', 'date', 'time(MILLIS)']);
  expect((await valuesOf(written)).map(Object.values)).toEqual(results.map(Object.values));
});

async function cellsIn(type: string, values: unknown[]) {
  const path = join(tempDir(), 'out.xlsx');
  const layout = { format: 'table', columns: ['a'], types: [type] } as const;
  await writeResults(path, layout, outcomesOf(values.map((a) => ({ a }))));
  return (await valuesOf(await readFile(path))).map((row) => row.a);
}

test("a task's Date is a date in UTC, except in a column that was declared as text", async () => {
  const values = [new Date('2024-03-01'), new Date('2024-03-01T23:30:00.250-05:00'), '2024-03-01T12:00:00Z'];
  expect(await cellsIn('', values)).toEqual(['2024-03-01', '2024-03-02T04:30:00.250', '2024-03-01T12:00:00Z']);
  expect(await cellsIn('text', [new Date(0)])).toEqual(['1970-01-01T00:00:00.000Z']);
});

test("a database's timestamps are dates, also with a zone or microseconds", async () => {
  expect(await cellsIn('timestamptz(MICROS)', ['2024-10-27 02:30:00+02', '2024-10-27 02:30:00.123456+01'])).toEqual([
    '2024-10-27T00:30:00',
    '2024-10-27T01:30:00.123',
  ]);
  expect(await cellsIn('timestamp(MICROS)', ['2024-10-27 02:30:00.123456'])).toEqual(['2024-10-27T02:30:00.123']);
});

test("a column's decimals are numbers, unless they would lose a digit", async () => {
  const texts = ['1234567890123.456', '1000000000000000', '007', 'NaN'];
  expect(await cellsIn('decimal(38,18)', ['12.50', '-0.05', '7', '0.500000000000000000', ...texts])).toEqual([
    12.5,
    -0.05,
    7,
    0.5,
    ...texts,
  ]);
  expect(await cellsIn('text', ['12.50'])).toEqual(['12.50']);
});

test('there may be no header, and no results', async () => {
  expect(await thereAndBack(outcomesOf([{ a: 1 }]), { header: false })).toEqual([{ column1: 1 }]);
  expect(await thereAndBack([])).toEqual([]);
});

test("Excel's limits are refused, and the earlier file stays", async () => {
  const folder = tempDir();
  const path = join(folder, 'out.xlsx');
  const write = (outcomes, options?) => writeResults(path, json, outcomes, options);
  await write(outcomesOf([{ note: 'x'.repeat(32_767) }, Array(16_383).fill(1)]));
  writeFileSync(path, 'earlier');
  await expect(write(outcomesOf([{}, { note: 'x'.repeat(32_768) }]))).rejects.toThrow(/"note" in row 3 has 32,768/);
  await expect(write(outcomesOf([Array(16_385).fill(1)]))).rejects.toThrow(/16,384/);
  const tooMany = await write([Buffer.from('null\n'.repeat(1_048_576))]).catch((error) => error);
  expect(tooMany).toBeInstanceOf(FormatLimit);
  expect(tooMany.message).toMatch(/1,048,576 rows/);
  expect([readdirSync(folder), readFileSync(path, 'utf8')]).toEqual([['out.xlsx'], 'earlier']);
});

test('a workbook is not written under another name, nor anything else under its name', async () => {
  await expect(checkOutput('out.xlsm')).rejects.toThrow(/Name it .xlsx/);
  await expect(checkOutput('out.xlsx', { format: 'csv' })).rejects.toThrow(/promises an Excel workbook/);
});
