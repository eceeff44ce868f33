import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { recordLinesOf, valuesOf } from '../../../../test/support/records.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { sheetOf, workbookOf } from '../../../../test/support/workbooks.ts';
import { InputGuard } from '../output/input-guard.ts';
import { readInputs } from './record-files.ts';

function folderWith(files) {
  const folder = tempDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  const at = (name) => join(folder, name);
  return { at, read: (names, options?) => readInputs(names.map(at), options) };
}

test('columns are matched by name across formats, and each record names its file', async () => {
  const book = await workbookOf({
    sheets: {
      A: sheetOf([['x']]),
      Q4: sheetOf([
        ['town', 'ID'],
        ['York', 3],
      ]),
    },
  });
  const { at, read } = folderWith({
    'a.csv': 'id;name\n1;Ann\n',
    'b.csv': 'name;id\nBob;2\nodd\n',
    'c.xlsx': book,
    'd.csv': '',
  });
  const records = await read(['b.csv', '*.{csv,xlsx}'], { sheet: 'Q4', delimiter: ';' });
  expect(records.layout).toEqual({ format: 'table', columns: ['name', 'id', 'town'] });
  expect(records.notes[2]).toBe(`${at('c.xlsx')} lacks 1 column of the other files. Its records are empty in "name".`);
  expect(await recordLinesOf(records)).toEqual([
    [
      [2, at('b.csv')],
      ['Bob', '2', ''],
    ],
    [[3, at('b.csv')], 'odd', expect.stringContaining('1 field')],
    [
      [2, at('a.csv')],
      ['Ann', '1', ''],
    ],
    [
      [2, at('c.xlsx')],
      ['', 3, 'York'],
    ],
  ]);
});

test('tables, JSON and text may be mixed', async () => {
  const { read } = folderWith({
    'a.csv': 'id\n1\n',
    'b.jsonl': '{"id":2}\n',
    'sub/c.txt': 'three\n',
    'sub/d.txt': 'four',
  });
  expect(await valuesOf(await read(['**/*']))).toEqual([{ id: '1' }, { id: 2 }, 'three', 'four']);
  expect((await read(['sub/*'])).layout).toEqual({ format: 'text' });
});

test('what cannot be one input is refused before any record', async () => {
  const { read } = folderWith({ 'a.csv': 'id,name\n1,Ann\n', 'b.csv': '2,Bob\n3,Cy\n', 'c.xlsx': 'junk' });
  await expect(read(['*.csv'])).rejects.toThrow(/b\.csv has no column in common with .*a\.csv/);
  await expect(read(['a.csv', 'c.xlsx'])).rejects.toThrow(/c\.xlsx: it is not an .xlsx/);
  await expect(read(['a.csv', 'gone.csv'])).rejects.toThrow(/gone\.csv: there is no such file/);
  await expect(read(['.'])).rejects.toThrow(/it is a folder.*glob.*--each/);
  await expect(read(['a.csv', '*.tsv'])).rejects.toThrow(/No file matches/);
  await expect(read(['*.csv'], { sheet: 'Q4' })).rejects.toThrow(/sheet is for/);
});

test('a file whose columns change before its turn fails the input', async () => {
  const { at, read } = folderWith({ 'a.csv': 'x,y\n1,2\n', 'b.csv': 'x,y\n3,4\n' });
  const records = await read(['*.csv']);
  writeFileSync(at('b.csv'), 'y,x\n4,3\n');
  await expect(valuesOf(records)).rejects.toThrow(/have changed/);
});

test('a name that exists is no glob', async () => {
  const { read } = folderWith({ 'a[1].csv': 'x\n1\n', 'a1.csv': 'x\n2\n' });
  expect(await recordLinesOf(await read(['a[1].csv']))).toEqual([[2, ['1']]]);
});

test('what Excel or an earlier run has left is not taken unnoticed', async () => {
  const { at, read } = folderWith({
    'a.jsonl': '1',
    'o.csv.rejects.jsonl': '2',
    'o.kept-x1.jsonl': '3',
    '~$a.xlsx': '',
  });
  const records = await read(['*']);
  expect(records.notes).toEqual([expect.stringMatching(/^Passed over 3 names, such as .*an earlier run/)]);
  expect(await valuesOf(records)).toEqual([1]);
  expect(await valuesOf(await read(['*.rejects.jsonl']))).toEqual([2]);
  await expect(read(['a.jsonl', 'o.kept-x1.jsonl'])).rejects.toThrow(/an earlier run has left/);

  const guard = new InputGuard();
  guard.addInput(at('*.jsonl'));
  expect(() => guard.checkFile(at('new.jsonl'))).toThrow(/would lie among the inputs/);
  guard.checkFile(at('new.csv'));
});
