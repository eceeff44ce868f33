const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** The items of a compact JSON array, as text. Parsing a large one could take a hundred times its size. */
export function* itemsOf(array: string): Generator<string> {
  let [start, depth, inString] = [1, 0, false];
  for (let at = start; at < array.length - 1; at++) {
    const code = array.charCodeAt(at);
    if (inString) {
      if (code === BACKSLASH) at++;
      else if (code === QUOTE) inString = false;
    } else if (code === QUOTE) {
      inString = true;
    } else if (code === OPEN_ARRAY || code === OPEN_OBJECT) {
      depth++;
    } else if (code === CLOSE_ARRAY || code === CLOSE_OBJECT) {
      depth--;
    } else if (code === COMMA && depth === 0) {
      yield array.slice(start, at);
      start = at + 1;
    }
  }
  if (start < array.length - 1) yield array.slice(start, -1);
}
