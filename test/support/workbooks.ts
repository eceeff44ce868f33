// Makes workbooks from the XML of their parts, as Excel and other programs spell it.
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { ZipFile } from 'yazl';

const schemas = 'http://schemas.openxmlformats.org';
export const mainNamespace = `${schemas}/spreadsheetml/2006/main`;
const linkTypes = `${schemas}/officeDocument/2006/relationships`;

export type Parts = Record<string, string | Buffer | Iterable<string>>;

export interface BookPlan {
  /** Each sheet's XML inside `worksheet`, by its name. */
  sheets: Record<string, string | Iterable<string>>;
  hidden?: string[];
  /** What each `si` holds. */
  texts?: Iterable<string>;
  /** The number format of styles 1, 2 and so on: a pattern, or a built-in's id. */
  formats?: (string | number)[];
  /** Further XML, before and after the list of sheets. */
  before?: string;
  after?: string;
}

const escape = (text: string) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('"', '&quot;');

function* wrapped(element: string, content: string | Iterable<string>) {
  yield `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n<${element} xmlns="${mainNamespace}">`;
  yield* typeof content === 'string' ? [content] : content;
  yield `</${element}>`;
}

/** Joins small pieces, which a stream would pass slowly. */
function* gathered(pieces: Iterable<string>) {
  let text = '';
  for (const piece of pieces) {
    if ((text += piece).length < 65_536) continue;
    yield text;
    text = '';
  }
  yield text;
}

export function partsOf({ sheets, hidden = [], texts = [], formats = [], before = '', after = '' }: BookPlan): Parts {
  const names = Object.keys(sheets);
  const link = (id: string, type: string, target: string) =>
    `<Relationship Id="${id}" Type="${linkTypes}/${type}" Target="${target}"/>`;
  const links = (xml: string) => `<Relationships xmlns="${schemas}/package/2006/relationships">${xml}</Relationships>`;
  const override = (part: string, type: string) =>
    `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`;
  const patterns = formats.map((each, n) =>
    typeof each === 'string' ? `<numFmt numFmtId="${164 + n}" formatCode="${escape(each)}"/>` : '',
  );
  const styles = formats.map(
    (each, n) => `<xf numFmtId="${typeof each === 'string' ? 164 + n : each}" xfId="0" applyNumberFormat="1"/>`,
  );
  const list = names.map(
    (name, n) =>
      `<sheet name="${escape(name)}" sheetId="${n + 1}"${hidden.includes(name) ? ' state="hidden"' : ''} r:id="s${n}"/>`,
  );
  function* items() {
    for (const text of texts) yield `<si>${text}</si>`;
  }
  return {
    '[Content_Types].xml':
      `<Types xmlns="${schemas}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
      `${override('workbook', 'sheet.main')}${override('styles', 'styles')}${override('sharedStrings', 'sharedStrings')}` +
      `${names.map((_, n) => override(`worksheets/sheet${n + 1}`, 'worksheet')).join('')}</Types>`,
    '_rels/.rels': links(link('main', 'officeDocument', 'xl/workbook.xml')),
    'xl/workbook.xml': `<workbook xmlns="${mainNamespace}" xmlns:r="${linkTypes}">${before}<sheets>${list.join('')}</sheets>${after}</workbook>`,
    'xl/_rels/workbook.xml.rels': links(
      names.map((_, n) => link(`s${n}`, 'worksheet', `worksheets/sheet${n + 1}.xml`)).join('') +
        link('styles', 'styles', 'styles.xml') +
        link('texts', 'sharedStrings', 'sharedStrings.xml'),
    ),
    ...Object.fromEntries(
      names.map((name, n) => [`xl/worksheets/sheet${n + 1}.xml`, wrapped('worksheet', sheets[name]!)]),
    ),
    'xl/styles.xml': `<styleSheet xmlns="${mainNamespace}"><numFmts>${patterns.join('')}</numFmts><fonts><font/></fonts><cellStyleXfs><xf numFmtId="0"/></cellStyleXfs><cellXfs><xf numFmtId="0" xfId="0"/>${styles.join('')}</cellXfs></styleSheet>`,
    'xl/sharedStrings.xml': wrapped('sst', items()),
  };
}

export function zipped(parts: Parts, compress = true) {
  const zip = new ZipFile();
  for (const [name, content] of Object.entries(parts)) {
    if (typeof content === 'string' || Buffer.isBuffer(content))
      zip.addBuffer(Buffer.from(content), name, { compress });
    else zip.addReadStream(Readable.from(gathered(content), { objectMode: false }), name, { compress });
  }
  zip.end();
  return zip.outputStream;
}

export const workbookOf = (plan: BookPlan) => buffer(zipped(partsOf(plan)));

/** A cell is a number, inline text, nothing, or `[its attributes, its content]`. Columns go up to Z. */
export type CellPlan = number | string | undefined | [string, string];

export function sheetOf(rows: CellPlan[][], merges: string[] = []) {
  const cellXml = (cell: CellPlan, address: string): string => {
    if (cell === undefined) return '';
    if (typeof cell === 'number') return cellXml(['', `<v>${cell}</v>`], address);
    if (typeof cell === 'string') return cellXml(['t="inlineStr"', `<is><t>${escape(cell)}</t></is>`], address);
    return `<c r="${address}" ${cell[0]}>${cell[1]}</c>`;
  };
  const rowXml = (cells: CellPlan[], n: number) =>
    `<row r="${n + 1}">${cells.map((cell, column) => cellXml(cell, String.fromCharCode(65 + column) + (n + 1))).join('')}</row>`;
  const merged = merges.map((range) => `<mergeCell ref="${range}"/>`).join('');
  return `<sheetData>${rows.map(rowXml).join('')}</sheetData>${merged && `<mergeCells>${merged}</mergeCells>`}`;
}
