import { expect, test } from 'vitest';
import { parseBody } from './json-body.ts';

const gap = ' '.repeat(600_000);
const parse = (text: string) => parseBody(Buffer.from(text.replaceAll('_', gap)));

test.each([
  '[_]',
  ' {_} ',
  '_"a"',
  '[1,_[2,{"a,]":_["é\\"",null]}],{}]',
  '{"b":1,"2":[_3],"b\\"" :{"\\u005f\\u005fproto\\u005f\\u005f":_{"x":1}},"b":4}',
  `${'['.repeat(80)}_${']'.repeat(80)}`,
])('a long body gives what JSON.parse gives: %s', async (text) => {
  expect(JSON.stringify(await parse(text))).toBe(JSON.stringify(JSON.parse(text.replaceAll('_', ''))));
});

test.each(['[_1,]', '[,_1]', '[_1}', '[_1', '[_"1]', '[_1]]', '[_[1]2]', '{_"a"}', '{_1:2}', '{_"a":}', '[_\u00a0]'])(
  'a long body that is no JSON is refused: %s',
  (text) => expect(parse(text)).rejects.toThrow('must be JSON'),
);

test('others get turns while a long body is parsed', async () => {
  let hadTurn = false;
  setImmediate(() => (hadTurn = true));
  await parse('{"plans":[_1,_2]}');
  expect(hadTurn).toBe(true);
});
