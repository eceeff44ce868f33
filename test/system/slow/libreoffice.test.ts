// Workbooks both ways, with LibreOffice as the other side. It starts once in each test.
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { readFile, writeResults } from '@idlegrid/records';
import { Archive } from '@idlegrid/records/workbook/archive';
import { readBook } from '@idlegrid/records/workbook/book';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { describeNeeding } from '../../support/needs.ts';
import { outcomesOf, valuesOf } from '../../support/records.ts';
import { tempDir } from '../../support/temp-dir.ts';

function convert(folder: string, filter: string, names: string[]) {
  const profile = `-env:UserInstallation=${pathToFileURL(join(folder, 'profile')).href}`;
  const env = { ...process.env, LC_ALL: 'C.UTF-8' };
  return promisify(execFile)('soffice', [profile, '--headless', '--convert-to', filter, ...names], {
    cwd: folder,
    env,
  });
}

const cell = (attributes: string, content = '') => `<table:table-cell ${attributes}>${content}</table:table-cell>`;
const text = (content: string, more = '') => cell(`office:value-type="string" ${more}`, `<text:p>${content}</text:p>`);
const typed = (type: string, value: string, style: string) =>
  cell(
    `table:style-name="${style}" office:value-type="${type}" office:${type === 'float' ? '' : `${type}-`}value="${value}"`,
  );
const formula = (source: string, more = '') => cell(`table:formula="of:=${source}" ${more}`);
const row = (...cells: string[]) => `<table:table-row>${cells.join('')}</table:table-row>`;
const covered = '<table:covered-table-cell/>';

/** Each cell in LibreOffice's own format, where a date is a date, and what a task must get for it. */
const cases: [string, unknown][] = [
  [typed('date', '2024-02-29', 'date'), '2024-02-29'],
  [typed('date', '1903-12-25', 'date'), '1903-12-25'],
  [typed('date', '1850-07-04', 'date'), '1850-07-04'],
  [typed('date', '2024-03-31T23:59:59', 'moment'), '2024-03-31T23:59:59'],
  [typed('time', 'PT08H15M00S', 'clock'), '08:15:00'],
  [typed('time', 'PT37H30M00S', 'hours'), '37:30:00'],
  [typed('float', '7', 'padded'), '007'],
  [typed('float', '1234.5678', 'Default'), 1234.5678],
  [typed('boolean', 'true', 'truth'), true],
  [text('007'), '007'],
  [text('=1+1'), '=1+1'],
  [text('plain <text:span text:style-name="bold">bold</text:span> 😀 &amp; _x0041_'), 'plain bold 😀 & _x0041_'],
  [text('one</text:p><text:p>two'), 'one\ntwo'],
  [formula('19.99*3'), 59.97],
  [formula('&quot;00&quot;&amp;7'), '007'],
  [formula('DATE(2024;3;1)+1', 'table:style-name="date"'), '2024-03-02'],
  [formula('1/0'), '#DIV/0!'],
  [formula('NA()'), '#N/A'],
];

function flatDocument(epoch: string) {
  const spaces = {
    office: 'office',
    table: 'table',
    text: 'text',
    style: 'style',
    number: 'datastyle',
    fo: 'xsl-fo-compatible',
  };
  const namespaces = Object.entries(spaces).map(
    ([prefix, name]) => `xmlns:${prefix}="urn:oasis:names:tc:opendocument:xmlns:${name}:1.0"`,
  );
  const day = '<number:day/><number:text>/</number:text><number:month/><number:text>/</number:text><number:year/>';
  const clock = '<number:hours/><number:text>:</number:text><number:minutes number:style="long"/>';
  const styles = [
    ['date', 'date-style', day],
    ['moment', 'date-style', `${day}<number:text> </number:text>${clock}`],
    ['clock', 'time-style', clock],
    ['hours', 'time-style', clock, 'number:truncate-on-overflow="false"'],
    ['padded', 'number-style', '<number:number number:decimal-places="0" number:min-integer-digits="3"/>'],
    ['truth', 'boolean-style', '<number:boolean/>'],
  ].map(
    ([name, element, content, more = '']) =>
      `<number:${element} style:name="N${name}" ${more}>${content}</number:${element}>` +
      `<style:style style:name="${name}" style:family="table-cell" style:data-style-name="N${name}"/>`,
  );
  const group = text('all', `table:number-rows-spanned="${cases.length}"`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<office:document ${namespaces.join(' ')} xmlns:of="urn:oasis:names:tc:opendocument:xmlns:of:1.2" office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.spreadsheet">
<office:automatic-styles>${styles.join('')}
<style:style style:name="bold" style:family="text"><style:text-properties fo:font-weight="bold"/></style:style>
<style:style style:name="hidden" style:family="table"><style:table-properties table:display="false"/></style:style>
</office:automatic-styles>
<office:body><office:spreadsheet>
<table:calculation-settings><table:null-date table:date-value="${epoch}"/></table:calculation-settings>
<table:table table:name="Empty">${row(cell(''))}</table:table>
<table:table table:name="Cases">
${row(text('A report', 'table:number-columns-spanned="2"'), covered)}${row(text('group'), text('value'))}
${cases.map(([xml], place) => row(place === 0 ? group : covered, xml)).join('\n')}
</table:table>
<table:table table:name="Lists" table:style-name="hidden">${row(text('unseen'))}</table:table>
</office:spreadsheet></office:body></office:document>`;
}

describeNeeding(['soffice'], 'with LibreOffice', () => {
  test('what it saves is read as it was meant, in both epochs', async () => {
    const folder = tempDir();
    writeFileSync(join(folder, '1900.fods'), flatDocument('1899-12-30'));
    writeFileSync(join(folder, '1904.fods'), flatDocument('1904-01-01'));
    await convert(folder, 'xlsx', ['1900.fods', '1904.fods']);
    for (const name of ['1900.xlsx', '1904.xlsx']) {
      await using file = await open(join(folder, name));
      expect((await readBook(await Archive.open(file, name))).is1904).toBe(name === '1904.xlsx');
      const records = await readFile(join(folder, name));
      expect(records.notes).toEqual([
        expect.stringContaining('"Lists" (hidden)'),
        expect.stringContaining('"A report"'),
      ]);
      expect(await valuesOf(records), name).toEqual(cases.map(([, value]) => ({ group: 'all', value })));
    }
  }, 120_000);

  test('it reads what is written, and takes no text for a number or a formula', async () => {
    const texts = [
      '007',
      '=1+1',
      '+1',
      '@SUM(1)',
      "'a",
      '1e5',
      '2024-03-01',
      'TRUE',
      ' a  b ',
      'a\nb',
      'a\tb',
      '<&>"😀',
    ];
    texts.push('bell\x07', '_x0041_', '_x41_', '_x0041\x01', 'x'.repeat(32_767));
    const numbers = [7, -1.5, 123456789012345];
    const values = [...texts, 12345678901234567891n, ...numbers, true, null];
    const times = { day: '2024-02-29', moment: '1900-03-01 23:59:59', took: '37:30:00' };
    const typed = { zoned: '2024-10-27 02:30:00.123456+02', amount: '12.50', own: new Date('2024-03-01') };
    const types = ['date', 'timestamp(MICROS)', 'time(MILLIS)', 'timestamptz(MICROS)', 'decimal(9,2)', ''];
    const folder = tempDir();
    await writeResults(
      join(folder, 'out.xlsx'),
      { format: 'table', columns: Object.keys({ ...times, ...typed }), types },
      outcomesOf(
        values.map((value, id) => ({ id, '=value': value, ...times, ...typed, moment: `${times.moment}.000000` })),
      ),
    );
    // Commas, double quotes and UTF-8, with quotes around text and nothing else.
    await convert(folder, 'csv:Text - txt - csv (StarCalc):44,34,76,1,,0,true', ['out.xlsx']);
    const rows = parse(readFileSync(join(folder, 'out.csv')), {
      cast: (value, { quoting }) => (quoting ? value : { bare: value }),
    });
    expect(rows[1].slice(2)).toEqual(
      [...Object.values(times), '2024-10-27 00:30:00 UTC', '12.50', '2024-03-01'].map((bare) => ({ bare })),
    );
    expect(rows.map((cells) => cells[1])).toEqual([
      '=value',
      ...texts,
      '12345678901234567891',
      ...[...numbers.map(String), 'TRUE', ''].map((bare) => ({ bare })),
    ]);
  }, 120_000);
});
