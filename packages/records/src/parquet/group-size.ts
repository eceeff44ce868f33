// A row group is held in memory, so it should be small. But the footer describes each column of each group, so
// there must not be too many. Groups are therefore as small as the footer's limit allows.
import type { SchemaElement } from 'hyparquet-writer';
import { formatCount, formatSize } from '@idlegrid/basics';
import { FormatLimit } from '../write/writer.ts';
import { mostFooterBytes } from './file.ts';

/** `length` is that of the rows' JSON. */
export interface Extent {
  rows: number;
  length: number;
}

const usual = { rows: 50_000, cells: 1_000_000, length: 8 * 2 ** 20 };
const growths = [1, 2, 4, 8, 16];
/** The most that the footer takes for a name, beside its bytes, and for a column of the schema or of a group. */
const overhead = { name: 4, column: 160 };

/** A group ends when it reaches either size. `elements` are the schema's, without its root. */
export function groupSizeFor(elements: SchemaElement[], whole: Extent): Extent {
  const footer = footerBytesOf(elements);
  for (const growth of growths) {
    const rows = growth * Math.min(usual.rows, Math.ceil(usual.cells / elements.length));
    const length = growth * usual.length;
    const mostGroups = Math.floor(whole.rows / rows) + Math.floor(whole.length / length) + 1;
    if (footer.schema + mostGroups * footer.group <= mostFooterBytes) return { rows, length };
  }
  throw new FormatLimit(
    `Cannot write Parquet: ${formatCount(whole.rows)} rows of these fields could need a footer of over ` +
      `${formatSize(mostFooterBytes)}. CSV and JSON Lines have no such limit.`,
    'csv',
  );
}

function footerBytesOf(elements: SchemaElement[]): { schema: number; group: number } {
  const bytes = { schema: 0, group: 0 };
  let next = 0;
  function visit(parentPathBytes: number): void {
    const { name, num_children: children = 0 } = elements[next++]!;
    const nameBytes = Buffer.byteLength(name) + overhead.name;
    bytes.schema += nameBytes + overhead.column;
    if (children === 0) bytes.group += parentPathBytes + nameBytes + overhead.column;
    for (let child = 0; child < children; child++) visit(parentPathBytes + nameBytes);
  }
  while (next < elements.length) visit(0);
  return bytes;
}
