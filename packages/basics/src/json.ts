// JSON that gives back the value that was written, or refuses it. It runs on Node 20, which lacks JSON.rawJSON.
export { Numeral, plainJson } from './json/numbers.ts';
export { parseExactJson, parseJson, spellingOf, type Spelling } from './json/parse.ts';
export { stringifyJson } from './json/stringify.ts';
