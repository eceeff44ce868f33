import { setImmediate } from 'node:timers/promises';
import { type FileMetaData, parquetSchema, type RowGroup } from 'hyparquet';
import { formatCount, formatSize } from '@idlegrid/basics';
import { limits } from '@idlegrid/protocol';
import { checkColumns, excerpt } from '../columns.ts';
import { explainFileError } from '../file-errors.ts';
import { recordLine } from '../read/blocks.ts';
import { longestRow } from '../read/lines.ts';
import type { Reading, Source } from '../read/source.ts';
import { canUnpack } from './codecs.ts';
import { type Field, fieldOf } from './fields.ts';
import { ParquetFile } from './file.ts';
import { LongRow } from './leaf.ts';
import { partitionsOf } from './partitions.ts';
import { typeText } from './types.ts';

const batchLength = 64 * 1024;
/** That of a record line such as [1,[1]]. */
const leastRowBytes = 8;

/** A row's place, from 1, is its line. */
export async function readParquet(source: Source): Promise<Reading> {
  const handle = await source.file();
  const file = new ParquetFile(source.name, handle, (await handle.stat()).size);
  try {
    const footer = file.footer();
    if (footer.schema.length > 4 * limits.columns) throw tooManyFields(file);
    const nodes = parquetSchema(footer).children;
    const columns = nodes.map(({ element }) => element.name);
    checkColumns(columns, file.name, 'Rename one of them.');
    const fields = nodes.map((node) => fieldOf(file, node, { definition: 0, repetition: 0 }));
    for (const [name, field] of partitionsOf(source.name, columns)) {
      columns.push(name);
      fields.push(field);
    }
    const types = fields.map(({ type }) => typeText(type));
    if (JSON.stringify(types).length > limits.blockTargetBytes) throw tooManyFields(file);
    for (const group of footer.row_groups) checkGroup(file, group, fields);
    file.checkRecordBytes(Number(footer.num_rows) * leastRowBytes);
    return { layout: { format: 'table', columns, types }, batches: batchesOf(file, footer, columns, fields) };
  } catch (error) {
    throw file.explain(error, 'in its footer');
  }
}

function tooManyFields(file: ParquetFile): Error {
  return file.refusal('it has too many nested fields. Keep only those that the task needs.');
}

function checkGroup(file: ParquetFile, { columns, num_rows: rows }: RowGroup, fields: Field[]): void {
  const leaves = fields.flatMap((field) => field.leaves);
  if (rows < 0n || columns.length !== leaves.length) throw new Error('a row group does not match the schema');
  for (const [index, { meta_data: chunk }] of columns.entries()) {
    const { type, name } = leaves[index]!.element;
    if (chunk?.type !== type || chunk?.path_in_schema.at(-1) !== name)
      throw new Error('a row group does not match the schema');
    if (canUnpack(chunk.codec)) continue;
    throw file.refusal(
      chunk.codec === 'ZSTD'
        ? `zstd needs Node 22.15 or later, and this is ${process.version}. Upgrade, or use the idlegrid command.`
        : `it is compressed with ${chunk.codec ?? 'an unknown codec'}. Write it with snappy, gzip or zstd.`,
    );
  }
}

async function* batchesOf(
  file: ParquetFile,
  footer: FileMetaData,
  columns: string[],
  fields: Field[],
): AsyncGenerator<string[]> {
  let [line, column, bytes, dueBytes] = [0, 0, 0, batchLength];
  let batch: string[] = [];

  function open(group: RowGroup): void {
    let chunk = 0;
    for (column = 0; column < fields.length; column++)
      for (const leaf of fields[column]!.leaves) leaf.open(group.columns[chunk++]!.meta_data!);
  }

  /** After a row each leaf must stand at the start of another or, after the group's last, at its end. */
  function readRow(isLast: boolean): string {
    let json = '';
    for (column = 0; column < fields.length; column++) {
      const field = fields[column]!;
      json += column === 0 ? field.read() : `,${field.read()}`;
      if (json.length > longestRow) throw new LongRow();
      for (const leaf of field.leaves)
        if (leaf.repetition !== 0 || leaf.definition < 0 !== isLast) throw new Error('its columns disagree');
    }
    return `[${json}]`;
  }

  try {
    for (const group of footer.row_groups) {
      if (group.num_rows > 0n) open(group);
      for (let left = Number(group.num_rows); left > 0; left--) {
        const json = readRow(left === 1);
        batch.push(recordLine(++line, json));
        if ((bytes += json.length + leastRowBytes) < dueBytes) continue;
        file.checkRecordBytes(bytes);
        yield batch;
        [batch, dueBytes] = [[], bytes + batchLength];
        // Reading never waits, and timers and signals need their turn.
        await setImmediate();
      }
    }
    yield batch;
  } catch (error) {
    if (error instanceof LongRow) {
      throw file.refusal(
        `row ${formatCount(line + 1)} is over ${formatSize(longestRow)}, and a record may be ${formatSize(limits.recordBytes)}. ` +
          `Leave out its column ${excerpt(columns[column]!)}.`,
      );
    }
    const place = `near row ${formatCount(line + 1)}, in the column ${excerpt(columns[column] ?? '')}`;
    throw explainFileError(file.explain(error, place), 'read', file.name);
  }
}
