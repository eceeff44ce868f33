// The parts of a written workbook, all but its rows.
import { columnLetters } from './references.ts';

const declaration = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const schemas = 'http://schemas.openxmlformats.org';
const main = `${schemas}/spreadsheetml/2006/main`;
const linkTypes = `${schemas}/officeDocument/2006/relationships`;
const contentType = 'application/vnd.openxmlformats-officedocument.spreadsheetml';

export const sheetPart = 'xl/worksheets/sheet1.xml';

/** Each number format has a style of its own, after the fixed ones. */
const formats: string[] = [];
const fixedStyles = 4;
/** Lower ids are Excel's own. */
const firstFormatId = 164;

/** The attribute that gives a cell each style, in the order of the list below. */
export const styles = {
  plain: '',
  header: ' s="1"',
  /** As if typed after an apostrophe, so that it stays text when it is edited. */
  quoted: ' s="2"',
  /** From twelve digits on, Excel would show an exponent. */
  wholeNumber: ' s="3"',
  date: styleShowing('yyyy-mm-dd'),
  dateAndTime: styleShowing('yyyy-mm-dd hh:mm:ss'),
  dateAndTimeInUtc: styleShowing('yyyy-mm-dd hh:mm:ss &quot;UTC&quot;'),
  time: styleShowing('[hh]:mm:ss'),
};

/** By the number of places after the point. */
export const decimalStyles = [
  styles.wholeNumber,
  ...Array.from({ length: 9 }, (_, index) => styleShowing(`0.${'0'.repeat(index + 1)}`)),
];

function styleShowing(format: string): string {
  return ` s="${fixedStyles + formats.push(format) - 1}"`;
}

function links(...targets: [type: string, target: string][]): string {
  const each = targets.map(
    ([type, target], index) => `<Relationship Id="rId${index + 1}" Type="${linkTypes}/${type}" Target="${target}"/>`,
  );
  return `${declaration}<Relationships xmlns="${schemas}/package/2006/relationships">${each.join('')}</Relationships>`;
}

export const fixedParts = {
  '[Content_Types].xml': `${declaration}<Types xmlns="${schemas}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="${contentType}.sheet.main+xml"/>
<Override PartName="/${sheetPart}" ContentType="${contentType}.worksheet+xml"/>
<Override PartName="/xl/styles.xml" ContentType="${contentType}.styles+xml"/>
</Types>`,
  '_rels/.rels': links(['officeDocument', 'xl/workbook.xml']),
  'xl/_rels/workbook.xml.rels': links(['worksheet', 'worksheets/sheet1.xml'], ['styles', 'styles.xml']),
  'xl/workbook.xml': `${declaration}<workbook xmlns="${main}" xmlns:r="${linkTypes}">
<bookViews><workbookView/></bookViews>
<sheets><sheet name="Results" sheetId="1" r:id="rId1"/></sheets>
</workbook>`,
  'xl/styles.xml': `${declaration}<styleSheet xmlns="${main}">
<numFmts count="${formats.length}">${formats.map((code, index) => `<numFmt numFmtId="${firstFormatId + index}" formatCode="${code}"/>`).join('')}</numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="${fixedStyles + formats.length}">
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" quotePrefix="1" applyFont="1"/>
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0" quotePrefix="1"/>
<xf numFmtId="1" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
${formats.map((_, index) => `<xf numFmtId="${firstFormatId + index}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>`).join('\n')}
</cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>`,
};

/** `widths` has each column's, in characters. A header stays in view. */
export function sheetStart(widths: number[], rows: number, hasHeader: boolean): string {
  const pane = hasHeader ? '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>' : '';
  const columns = widths.map(
    (width, index) => `<col min="${index + 1}" max="${index + 1}" width="${width}" customWidth="1"/>`,
  );
  return (
    `${declaration}<worksheet xmlns="${main}"><dimension ref="A1:${columnLetters(widths.length - 1)}${rows || 1}"/>` +
    `<sheetViews><sheetView workbookViewId="0">${pane}</sheetView></sheetViews><cols>${columns.join('')}</cols><sheetData>`
  );
}

export const sheetEnd = '</sheetData></worksheet>';
