import { ByteWriter, ParquetWriter, type SchemaElement } from 'hyparquet-writer';
import { columnKey, parseExactJson } from '@idlegrid/basics';
import { type Layout, resultsIn } from '@idlegrid/protocol';
import { ResultColumns, scalarColumn } from '../write/fields.ts';
import type { ResultLines } from '../write/outcomes.ts';
import { spool } from '../write/spool.ts';
import type { Output } from '../write/writer.ts';
import { elementsOf, storeIn } from './shapes.ts';
import { type ColumnFacts, Survey } from './survey.ts';
import { parseType } from './types.ts';

/** A row group is held in memory, so it ends at any of these. Bytes are those of its results' JSON. */
const mostInGroup = { rows: 50_000, cells: 1_000_000, bytes: 8 * 2 ** 20 };
/** The library keeps each group's least and greatest values whole until the end, so long rows go without. */
const longestRowWithStatistics = 16 * 1024;

interface Column {
  facts: ColumnFacts;
  survey: Survey;
}

/** A column's type must hold its last value too, so the results wait in a temporary file until all have been seen. */
export async function* parquetBytes(
  batches: AsyncIterable<ResultLines>,
  { layout, scratchFolder }: Output,
): AsyncGenerator<Buffer> {
  const fields = new ResultColumns(layout);
  const columnNamed = columnMaker(layout);
  const columns: Column[] = [];

  async function* surveyed(): AsyncGenerator<string> {
    for await (const { lines } of batches) {
      const results = resultsIn(lines);
      for (const json of results) {
        const row = fields.rowOf(parseExactJson(json));
        while (columns.length < row.length) columns.push(columnNamed(fields.names[columns.length]!));
        row.forEach((value, index) => columns[index]!.survey.add(value));
      }
      yield results.join('\n');
    }
  }

  let groups: RowGroups | undefined;
  for await (const piece of spool(surveyed(), scratchFolder)) {
    groups ??= new RowGroups(columns.length > 0 ? columns : [columnNamed(scalarColumn)]);
    for (const json of piece.toString().split('\n'))
      if (groups.add(fields.rowOf(parseExactJson(json)), json.length)) yield groups.take();
  }
  // An empty file would be no Parquet, so with no results it has the input's columns.
  const names = layout.format === 'table' && layout.columns.length > 0 ? layout.columns : [scalarColumn];
  yield (groups ?? new RowGroups(names.map(columnNamed))).finish();
}

function columnMaker(layout: Layout): (name: string) => Column {
  const { columns = [], types = [] } = layout.format === 'table' ? layout : {};
  const typeOf = new Map(columns.map((name, index) => [columnKey(name), types[index]]));
  return (name) => {
    const facts = { name, fields: 0, hasNegativeZero: false };
    return { facts, survey: new Survey(facts, parseType(typeOf.get(columnKey(name)))) };
  };
}

/** Gathers rows, and gives the file's bytes a row group at a time. */
class RowGroups {
  readonly #bytes = new ByteWriter();
  readonly #writer: ParquetWriter;
  readonly #schema: SchemaElement[];
  readonly #columns;
  readonly #mostRows: number;
  #rows = 0;
  #length = 0;
  #longest = 0;

  constructor(columns: Column[]) {
    this.#columns = columns.map(({ facts, survey }) => ({ ...facts, shape: survey.shape(), data: [] as unknown[] }));
    const elements = this.#columns.flatMap(({ name, shape }) => elementsOf(name, shape));
    this.#schema = [{ name: 'schema', num_children: columns.length }, ...(elements as SchemaElement[])];
    // The library would write a JSON column's text as a JSON string, so it learns of such columns only for the footer.
    const schema = this.#schema.map((each) =>
      each.converted_type === 'JSON' ? { ...each, converted_type: undefined } : each,
    );
    this.#writer = new ParquetWriter({ writer: this.#bytes, schema });
    this.#mostRows = Math.min(mostInGroup.rows, Math.ceil(mostInGroup.cells / elements.length));
  }

  /** Says whether the group is full. */
  add(row: unknown[], length: number): boolean {
    for (const [index, { shape, data }] of this.#columns.entries()) data.push(storeIn(shape, row[index]));
    this.#longest = Math.max(this.#longest, length);
    this.#length += length;
    return ++this.#rows === this.#mostRows || this.#length >= mostInGroup.bytes;
  }

  take(): Buffer {
    const columnData = this.#columns.map(({ name, shape, data, hasNegativeZero }) => ({
      name,
      data: data.splice(0),
      // The library's dictionaries take -0 for 0.
      encoding: hasNegativeZero ? ('PLAIN' as const) : undefined,
      // Intervals have no order.
      statistics:
        this.#longest <= longestRowWithStatistics &&
        shape.elements.every(({ converted_type: type }) => type !== 'INTERVAL'),
    }));
    void this.#writer.write({ columnData, rowGroupSize: this.#mostRows });
    [this.#rows, this.#length, this.#longest] = [0, 0, 0];
    return this.#drain();
  }

  finish(): Buffer {
    const last = this.take();
    this.#writer.schema = this.#schema;
    void this.#writer.finish();
    return Buffer.concat([last, this.#drain()]);
  }

  #drain(): Buffer {
    const bytes = Buffer.from(this.#bytes.getBuffer());
    this.#bytes.index = 0;
    return bytes;
  }
}
