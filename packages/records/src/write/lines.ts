import { ColumnsByCase, parseExactJson, plainJson, stringifyJson } from '@idlegrid/basics';
import { type Layout } from '@idlegrid/protocol';
import { scalarColumn, wholeText } from './fields.ts';

export async function* jsonLinesText(results: AsyncIterable<string[]>, layout: Layout): AsyncGenerator<string> {
  const columns = layout.format === 'table' ? new ColumnsByCase(layout.columns) : undefined;
  for await (const batch of results) {
    yield plainJson(`${(columns ? batch.map((json) => mergedJson(json, columns)) : batch).join('\n')}\n`);
  }
}

/** Strings are written bare, and anything else as JSON. */
export async function* plainText(results: AsyncIterable<string[]>): AsyncGenerator<string> {
  const textOf = (json: string): string =>
    json.startsWith('"') ? wholeText(JSON.parse(json) as string, scalarColumn) : plainJson(json);
  for await (const batch of results) yield `${batch.map(textOf).join('\n')}\n`;
}

function mergedJson(json: string, columns: ColumnsByCase): string {
  const result: unknown = JSON.parse(json);
  return columns.merge(result) === result ? json : stringifyJson(columns.merge(parseExactJson(json)));
}
