import { GridError, messageOf } from '@idlegrid/basics';
import { limits } from '@idlegrid/protocol';
import { problemLine, recordLine } from './blocks.ts';
import type { Line } from './lines.ts';

/** Each line's text passes through as it is, so numbers keep their digits. */
export async function* jsonBatches(lines: AsyncIterable<Line[]>, name: string): AsyncGenerator<string[]> {
  let count = 0;
  // A first line that is an array waits for a second: alone, it is a whole JSON file, not one record.
  let held: string | undefined;
  for await (const batch of lines) {
    const records: string[] = [];
    for (const { number, text } of batch) {
      const json = text.trim();
      if (json === '') continue;
      const problem = json.length > limits.recordBytes ? undefined : problemOf(json);
      const record = problem ? problemLine(number, text, problem) : recordLine(number, json);
      if (++count === 1) {
        if (problem && /^(\[|\{$)/.test(json)) throw oneDocument(name, number);
        if (/^\[\s*\{/.test(json) || (json.startsWith('[') && /\.json(\.gz)?$/i.test(name))) {
          held = record;
          continue;
        }
      }
      if (held) records.push(held);
      held = undefined;
      records.push(record);
    }
    yield records;
  }
  if (held) throw oneDocument(name, 1);
}

function problemOf(json: string): string | undefined {
  try {
    JSON.parse(json);
    return undefined;
  } catch (error) {
    return `The line is not JSON: ${messageOf(error)}`;
  }
}

function oneDocument(name: string, line: number): GridError {
  return new GridError(
    `Line ${line} of ${name} starts one JSON array or document, but JSON Lines has a record on each line. ` +
      "Convert an array with: jq -c '.[]'",
  );
}
