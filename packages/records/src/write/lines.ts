import { ColumnsByCase, parseExactJson, plainJson, stringifyJson } from '@idlegrid/basics';
import { resultsIn } from '@idlegrid/protocol';
import { scalarColumn, wholeText } from './fields.ts';
import type { ResultLines } from './outcomes.ts';
import type { Output } from './writer.ts';

export async function* jsonLinesText(batches: AsyncIterable<ResultLines>, { layout }: Output): AsyncGenerator<string> {
  const columns = layout.format === 'table' ? new ColumnsByCase(layout.columns) : undefined;
  for await (const { lines } of batches) {
    const batch = resultsIn(lines);
    yield plainJson(`${(columns ? batch.map((json) => mergedJson(json, columns)) : batch).join('\n')}\n`);
  }
}

/** An element stands on each line. */
export async function* jsonArrayText(batches: AsyncIterable<ResultLines>, output: Output): AsyncGenerator<string> {
  let opening = '[\n';
  for await (const lines of jsonLinesText(batches, output)) {
    yield opening + lines.slice(0, -1).replaceAll('\n', ',\n');
    opening = ',\n';
  }
  yield opening === '[\n' ? '[]\n' : '\n]\n';
}

/** Strings are written bare, and anything else as JSON. */
export async function* plainText(batches: AsyncIterable<ResultLines>): AsyncGenerator<string> {
  const textOf = (json: string): string =>
    json.startsWith('"') ? wholeText(JSON.parse(json) as string, scalarColumn) : plainJson(json);
  for await (const { lines } of batches) yield `${resultsIn(lines).map(textOf).join('\n')}\n`;
}

function mergedJson(json: string, columns: ColumnsByCase): string {
  const result: unknown = JSON.parse(json);
  return columns.merge(result) === result ? json : stringifyJson(columns.merge(parseExactJson(json)));
}
