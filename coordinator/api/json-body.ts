// Parses a request's JSON. A long one goes a member at a time, with turns for the agents in between.
import { formatCount, JsonScanner } from '@idlegrid/basics';
import { limits, Refusal } from '@idlegrid/protocol';
import { nextTurn } from '../store/pages.ts';

const lengthPerTurn = 2 ** 19;
/** Each level scans its text again, so what lies deeper than any workflow is parsed at a stretch. */
const deepest = 2 * limits.workflowDepth + 4;

export async function parseBody(bytes: Buffer): Promise<unknown> {
  try {
    return await parse(bytes.toString(), 0);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(400, "The request's body must be JSON.");
  }
}

function parse(json: string, depth: number): unknown {
  const isWorthSplitting = json.length > lengthPerTurn && depth < deepest && /^\s*[[{]/.test(json);
  return isWorthSplitting ? parseMembers(json, depth) : JSON.parse(json);
}

async function parseMembers(json: string, depth: number): Promise<unknown> {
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
    if (scanner.at - turnAt > lengthPerTurn) turnAt = await nextTurn().then(() => scanner.at);
    if (scanner.depth > (scanner.mark === 'comma' ? 1 : 0)) continue;
    const text = json.slice(start, scanner.at);
    start = scanner.at + 1;
    if (scanner.depth === 0 && members.length === 0 && /^[ \t\r\n]*$/.test(text)) break;
    members.push(await (isArray ? parse(text, depth + 1) : parseEntry(text, depth + 1)));
  }
  JSON.parse(opening + json.slice(scanner.at)); // The brackets match, and nothing stands around them.
  return isArray ? members : Object.fromEntries(members as [string, unknown][]);
}

async function parseEntry(text: string, depth: number): Promise<[string, unknown]> {
  const [name] = /^\s*"(?:[^"\\]|\\.)*"\s*(?=:)/.exec(text)!;
  return [JSON.parse(name) as string, await parse(text.slice(name.length + 1), depth)];
}
