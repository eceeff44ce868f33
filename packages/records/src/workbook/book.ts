// What a workbook says of itself: its sheets, its epoch, and where its texts and styles lie.
import { posix } from 'node:path';
import { formatCount, GridError } from '@idlegrid/basics';
import { type Archive, damaged, saveAsXlsx, tooLarge } from './archive.ts';
import { most } from './limits.ts';
import { decodeXml, eachElement, unescapeText } from './xml.ts';

export interface Sheet {
  name: string;
  part: string;
  isHidden: boolean;
}

export interface Book {
  /** Those with cells: a chart's own sheet is not among them. */
  sheets: Sheet[];
  textsPart: string | undefined;
  stylesPart: string | undefined;
  /** Days count from 1904, as in old Excel for the Mac. */
  is1904: boolean;
  /** The program that wrote it has left the formulas for Excel to work out. */
  isUncalculated: boolean;
}

interface Link {
  id: string | undefined;
  /** The last word of its type, which is the same in the strict and the usual form of the standard. */
  kind: string;
  part: string;
}

export async function readBook(archive: Archive): Promise<Book> {
  const main = (await linksOf(archive, '')).find(({ kind }) => kind === 'officeDocument')?.part;
  if (!main?.endsWith('.xml')) throw notAWorkbook(archive);
  const links = await linksOf(archive, main);
  const byId = new Map(links.map((link) => [link.id, link]));
  const partOf = (wanted: string): string | undefined =>
    links.find(({ kind, part }) => kind === wanted && archive.has(part))?.part;
  const book: Book = {
    sheets: [],
    textsPart: partOf('sharedStrings'),
    stylesPart: partOf('styles'),
    is1904: false,
    isUncalculated: false,
  };
  if (links.some(({ kind }) => kind === 'styles') && !book.stylesPart)
    throw damaged(archive.name, 'its styles are missing, so dates cannot be told from numbers');
  let root: string | undefined;
  await eachElement(archive, main, (element, attributes) => {
    if ((root ??= element) !== 'workbook') throw notAWorkbook(archive);
    // Excel adds a second workbookPr of its own, with no epoch in it.
    if (element === 'workbookPr') book.is1904 ||= isTrue(attributes().date1904);
    if (element === 'calcPr') book.isUncalculated = isTrue(attributes().fullCalcOnLoad);
    if (element !== 'sheet') return;
    const { name = '', state = 'visible', ...others } = attributes();
    const link = byId.get(Object.entries(others).find(([key]) => key.endsWith(':id'))?.[1]);
    if (!link && state === 'visible') throw damaged(archive.name, 'a sheet is missing');
    if (link?.kind !== 'worksheet') return;
    const sheet = { name: unescapeText(decodeXml(name)), part: link.part, isHidden: state !== 'visible' };
    if (book.sheets.push(sheet) > most.sheets)
      throw tooLarge(archive.name, `it has over ${formatCount(most.sheets)} sheets`);
  });
  return book;
}

export function isTrue(value: string | undefined): boolean {
  return value === '1' || value === 'true';
}

async function linksOf(archive: Archive, part: string): Promise<Link[]> {
  const folder = posix.dirname(part);
  const list = posix.join(folder, '_rels', `${posix.basename(part)}.rels`);
  const links: Link[] = [];
  if (!archive.has(list)) return links;
  await eachElement(archive, list, (element, attributes) => {
    if (element !== 'Relationship') return;
    const { Id: id, Type: type = '', Target: target = '' } = attributes();
    const path = decodeXml(target).replaceAll('\\', '/');
    const linked = posix.join(path.startsWith('/') ? '.' : folder, path);
    if (links.push({ id, kind: posix.basename(type), part: linked }) > most.members)
      throw tooLarge(archive.name, `it has over ${formatCount(most.members)} parts`);
  });
  return links;
}

function notAWorkbook(archive: Archive): GridError {
  const start = `Cannot read ${archive.name}: it is`;
  if (archive.has('content.xml')) return new GridError(`${start} an OpenDocument file, such as .ods. ${saveAsXlsx}`);
  if (archive.has('xl/workbook.bin')) return new GridError(`${start} a binary .xlsb workbook. ${saveAsXlsx}`);
  return new GridError(`${start} a zip archive with no workbook in it. Unpack it, and give the file inside.`);
}
