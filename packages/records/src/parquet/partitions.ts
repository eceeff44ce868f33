// Spark, Hive, pandas and DuckDB can leave columns out of the files, and name folders after them: year=2024/part-0.parquet.
import { unescape } from 'node:querystring';
import { columnKey } from '@idlegrid/basics';
import type { Field } from './fields.ts';

const nullName = '__HIVE_DEFAULT_PARTITION__';

/** The columns that a file's path gives. A column of the file's own wins, and then the innermost folder. */
export function partitionsOf(path: string, own: string[]): [name: string, field: Field][] {
  const partitions = new Map<string, [string, Field]>();
  for (const folder of path.split(/[/\\]/).slice(0, -1)) {
    const [name, value] =
      /^([^=]+)=([^=]*)$/
        .exec(folder)
        ?.slice(1)
        .map((part) => unescape(part)) ?? [];
    if (name === undefined) continue;
    const json = value === nullName ? 'null' : JSON.stringify(value);
    partitions.set(columnKey(name), [name, { type: '', leaves: [], read: () => json }]);
  }
  for (const name of own) partitions.delete(columnKey(name));
  return [...partitions.values()];
}
