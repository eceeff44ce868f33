import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import { Numeral, parseExactJson, parseJson, plainJson, spellingOf, stringifyJson } from './json.ts';

const nested = (leaf) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.string(), tie('value'), { maxKeys: 3, noNullPrototype: true }),
    ),
  })).value;
const tricky = fc.string({ unit: fc.constantFrom(...Array.from('"\\\t :,[}1.'), '12345678901234567890', '\ud83d') });
const number = fc
  .oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.constantFrom(1e16, 2 ** 53, -(2 ** 53), 1e21, 7))
  .map((each) => each + 0);

describe('types', () => {
  test('a number stays a number, and a BigInt a BigInt', async () => {
    const leaf = fc.oneof(number, fc.bigInt(), fc.bigInt(-9n, 9n), tricky, fc.constantFrom(null, true));
    const property = fc.property(nested(leaf), (value) => {
      expect(parseJson(stringifyJson(value))).toEqual(value);
    });
    await fc.assert(property, seeded(1, 1000));
  });

  test('without its marks, the text is what JSON.stringify writes', async () => {
    const property = fc.property(nested(fc.oneof(number, tricky, fc.constant(undefined))), (value) => {
      // The date takes it off the quick way.
      for (const each of [[value], [value, new Date(0)]])
        expect(plainJson(stringifyJson(each))).toBe(JSON.stringify(each));
    });
    await fc.assert(property, seeded(2, 500));
  });

  test('in JSON from elsewhere, only an integer past 2^53 is a BigInt', () => {
    expect(parseJson('{"a":\t5, "b": [9007199254740991, -9007199254740992\t, 1e16, "9007199254740993"]}')).toEqual({
      a: 5,
      b: [2 ** 53 - 1, -(2n ** 53n), 1e16, '9007199254740993'],
    });
  });
});

describe('what JSON cannot hold', () => {
  const cycle = { again: [] };
  cycle.again.push(cycle);

  test.each([
    ['an Invalid Date', new Date('31/12/2024')],
    // As an invalid date of moment, Day.js or Luxon.
    ['an Invalid Date', { toJSON: () => null, valueOf: () => NaN }],
    ['a Map Iterator', new Map([[1, 2]]).keys()],
    ['a Generator', (function* () {})()],
    ['an Error', Object.assign(new RangeError('no'), { code: 'E1' })],
    ['a RegExp', /a/],
    ['a WeakMap', new WeakMap()],
    ['a Set', Object.assign(new Set(), { label: 'a' })],
    ['a URLSearchParams', new URLSearchParams('a=1')],
    ['a Promise', Promise.resolve()],
    ['a Float64Array', new Float64Array(1)],
    ['Infinity', Object(Infinity)],
    ['a symbol', Symbol('a')],
    ['NaN', { toJSON: () => NaN }],
    ['bytes', new Uint8Array(1)],
    ['bytes', Buffer.from('a')],
    ['bytes', new ArrayBuffer(1)],
    ['bytes', new Blob(['a'])],
  ])('%s is refused with its field', (what, value) => {
    expect(() => stringifyJson({ lines: [1, { due: value }] })).toThrow(`cannot hold ${what} (at "lines[1].due").`);
  });

  test('so are a cycle and great depth, but not an object that occurs twice', () => {
    expect(() => stringifyJson(cycle)).toThrow('a circular reference (at "again[0]")');
    const deep = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
    expect(stringifyJson(deep(1000))).toHaveLength(2000);
    expect(() => stringifyJson(deep(1001))).toThrow('more than 1000 levels deep');
    const twice = { n: 2n ** 64n };
    expect(parseJson(stringifyJson([twice, twice]))).toEqual([twice, twice]);
  });

  test('half of a character is refused only on request', () => {
    expect(parseJson(stringifyJson('\ud83d'))).toBe('\ud83d');
    expect(() => stringifyJson({ a: '😀'.slice(1) }, { wholeCharacters: true })).toThrow(
      'half of a character (at "a")',
    );
    expect(stringifyJson('😀\\ud83d', { wholeCharacters: true })).toBe(JSON.stringify('😀\\ud83d'));
  });

  test('class instances and toJSON are written as JSON.stringify writes them', () => {
    class Order {
      id = 1;
      *[Symbol.iterator]() {}
    }
    class Money {
      cents = 5;
      get [Symbol.toStringTag]() {
        return 'Money';
      }
    }
    const failure = Object.assign(new Error('no'), { toJSON: (key) => ({ key }) });
    const value = [new Order(), new Money(), new URL('http://a/'), failure, Object('a'), Object.create(null)];
    value.push({ toJSON: () => null }, Object.assign(Object.create(null), { toJSON: () => null }));
    expect(stringifyJson(value)).toBe(JSON.stringify(value));
  });
});

describe('digits', () => {
  const numeral = fc.stringMatching(/^-?(0|[1-9]\d{0,18})(\.[0019]{1,18})?([eE][+-]?\d{1,3})?$/);
  const handedBack = (json, task) => stringifyJson(task(parseJson(json)), { spelling: spellingOf(json) });

  test('any number is written as it was read', async () => {
    const property = fc.property(numeral, numeral, numeral, tricky, (a, b, c, text) => {
      const json = `{"a":${a},"t":${JSON.stringify(text)},"__proto__":[${b},{"c":${c}}]}`;
      for (const each of [json, a]) expect(stringifyJson(parseExactJson(each))).toBe(each);
      expect(handedBack(json, (row) => ({ ...row }))).toBe(json);
    });
    await fc.assert(property, seeded(3, 1000));
  });

  test('a long number keeps them under another name, and lends them to no other number', () => {
    const json = '{"a":99999999999999.99,"b":1.00000000000000000001,"c":2.50}';
    expect(handedBack(json, ({ a, c }) => ({ total: [a], count: 1, c: c * 2 }))).toBe(
      '{"total":[99999999999999.99],"count":1,"c":5}',
    );
    const twins = '{"a":99999999999999.99,"b":99999999999999.98}';
    expect(handedBack(twins, (row) => ({ ...row }))).toBe(twins);
  });

  test('JSON.rawJSON gives its text', () => {
    expect(stringifyJson({ price: JSON.rawJSON('1.10') })).toBe('{"price":1.10}');
  });

  test('a numeral knows whether JavaScript rounds it', () => {
    const rounded = (text) => new Numeral(text).isRounded;
    expect(['5.0', '1e3', '0.00000010', '-0.0'].filter(rounded)).toEqual([]);
    expect(['99999999999999.99', '1e400', '1e-400'].every(rounded)).toBe(true);
  });
});
