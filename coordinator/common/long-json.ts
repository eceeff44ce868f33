// Parses JSON from the network. A long text goes a member at a time, so that others can be heard in between.
import { formatCount, JsonScanner } from '@idlegrid/basics';
import { limits, Refusal } from '@idlegrid/protocol';
import type { Pausing } from './batch.ts';

const lengthPerTurn = 2 ** 18;
/** Each level scans its text again, so what lies deeper than any workflow is parsed at a stretch. */
const deepest = 2 * limits.workflowDepth + 4;

/** Refuses a text with too many values, and throws another error for one that is no JSON. */
export function* parseJson(json: string, depth = 0): Pausing<unknown> {
  const isWorthSplitting = json.length > lengthPerTurn && depth < deepest && /^\s*[[{]/.test(json);
  return isWorthSplitting ? yield* parseMembers(json, depth) : JSON.parse(json);
}

function* parseMembers(json: string, depth: number): Pausing<unknown> {
  const scanner = new JsonScanner(json);
  scanner.next();
  const opening = json.slice(0, scanner.at + 1);
  const isArray = opening.endsWith('[');
  const members: unknown[] = [];
  let [start, turnAt, values] = [opening.length, 0, 2];
  while (scanner.depth > 0 && scanner.next()) {
    if (scanner.mark !== 'close' && ++values > limits.requestValues) {
      throw new Refusal(
        413,
        `A request may hold ${formatCount(limits.requestValues)} JSON values. Send it in several.`,
      );
    }
    if (scanner.at - turnAt > lengthPerTurn) {
      turnAt = scanner.at;
      yield;
    }
    if (scanner.depth > (scanner.mark === 'comma' ? 1 : 0)) continue;
    const text = json.slice(start, scanner.at);
    start = scanner.at + 1;
    if (scanner.depth === 0 && members.length === 0 && /^[ \t\r\n]*$/.test(text)) break;
    members.push(yield* isArray ? parseJson(text, depth + 1) : parseEntry(text, depth + 1));
  }
  JSON.parse(opening + json.slice(scanner.at)); // The brackets match, and nothing stands around them.
  return isArray ? members : Object.fromEntries(members as [string, unknown][]);
}

function* parseEntry(text: string, depth: number): Pausing<[string, unknown]> {
  const [name] = /^\s*"(?:[^"\\]|\\.)*"\s*(?=:)/.exec(text)!;
  return [JSON.parse(name) as string, yield* parseJson(text.slice(name.length + 1), depth)];
}
