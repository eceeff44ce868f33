import { parseJson, stringifyJson } from '@idlegrid/basics';
import { type Layout } from '@idlegrid/protocol';
import { columnKey } from '../columns.ts';
import { inputColumns, isFields } from './fields.ts';

export async function* jsonLinesText(results: AsyncIterable<string[]>, layout: Layout): AsyncGenerator<string> {
  const inputs = inputColumns(layout);
  for await (const batch of results) {
    yield `${(inputs.size === 0 ? batch : batch.map((json) => replaceColumns(json, inputs))).join('\n')}\n`;
  }
}

/** Strings are written bare, and anything else as JSON. */
export async function* plainText(results: AsyncIterable<string[]>): AsyncGenerator<string> {
  for await (const batch of results) {
    yield `${batch.map((json) => (json.startsWith('"') ? (JSON.parse(json) as string) : json)).join('\n')}\n`;
  }
}

/** Where a result has both an input's column and the same name in another case, the column takes the new value. */
function replaceColumns(json: string, inputs: Map<string, string>): string {
  const result = parseJson(json);
  if (!isFields(result)) return json;
  let replaced = false;
  for (const field of Object.keys(result)) {
    const column = inputs.get(columnKey(field));
    if (column === undefined || column === field || !Object.hasOwn(result, column)) continue;
    result[column] = result[field];
    delete result[field];
    replaced = true;
  }
  return replaced ? stringifyJson(result) : json;
}
