// A few megabytes of JSON such as [{},{},...] take a hundred times their size to parse and validate.
// So JSON from the network is outlined first, which builds nothing.

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

export interface Outline {
  /** At least as many as the values in it. */
  values: number;
  /** How many stand side by side, with commas between them and no brackets around them. */
  items: number;
  /** Its brackets and quotes close, and it has no comma outside them, so it cannot disturb JSON around it. */
  isSelfContained: boolean;
}

export function outlineJson(json: Buffer): Outline {
  let [values, items, depth, inString, isSelfContained] = [1, 1, 0, false, true];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (inString) {
      if (byte === BACKSLASH) at++;
      else if (byte === QUOTE) inString = false;
    } else if (byte === QUOTE) {
      inString = true;
    } else if (byte === COMMA) {
      values++;
      if (depth === 0) items++;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) {
      values++;
      depth++;
    } else if ((byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) && --depth < 0) {
      isSelfContained = false;
    }
  }
  return { values, items, isSelfContained: isSelfContained && items === 1 && depth === 0 && !inString };
}

/** Each value takes a byte or more, so short JSON needs no look. */
export function holdsMoreValuesThan(most: number, json: Buffer): boolean {
  return json.length > most && outlineJson(json).values > most;
}
