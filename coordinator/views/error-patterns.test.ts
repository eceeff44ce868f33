import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { matcherOf, Reasons } from './error-patterns.ts';

const times = (count: number, make: (number: number) => string) => Array.from({ length: count }, (_, n) => make(n));

function reasonsOf(messages: string[]) {
  const reasons = new Reasons<number>();
  for (const [place, message] of messages.entries()) reasons.add({ name: 'Error', message }, place);
  return reasons.commonest(Infinity).reasons;
}
const linesOf = (messages: string[]) => reasonsOf(messages).map(({ count, text }) => `${count} ${text}`);
const fieldOf = (number: number) => (number < 30 ? 'email' : number < 42 ? 'phone' : 'age');

test('errors that name different things stay apart', () => {
  expect(linesOf(times(47, (number) => `missing field "${fieldOf(46 - number)}"`))).toEqual([
    '30 missing field "email"',
    '12 missing field "phone"',
    '5 missing field "age"',
  ]);
  expect(linesOf(['status 404', 'status 500', 'status 404'])).toEqual(['2 status 404', '1 status 500']);
});

test.each([1, 100])("what is each record's own is left open, and nothing else, among %i × 47", (scale) => {
  const messages = times(47 * scale, (n) => `row ${n}: can't find '${fieldOf(n % 47)}' for ann${n}@example.com in v2`);
  expect(linesOf(messages)).toEqual([
    `${30 * scale} row …: can't find 'email' for … in v2`,
    `${12 * scale} row …: can't find 'phone' for … in v2`,
    `${5 * scale} row …: can't find 'age' for … in v2`,
  ]);
});

test('long messages are told apart by their ends, and colours are dropped', () => {
  const trace = 'Traceback, most recent call last\n'.repeat(50);
  const lines = linesOf([`${trace}KeyError`, `${trace}\x1b[31mKeyError\x1b[0m`, `${trace}ValueError`]);
  expect(lines).toEqual([
    expect.stringMatching(/^2 Trace.* … .*KeyError$/s),
    expect.stringMatching(/^1 .*ValueError$/s),
  ]);
});

test('errors of different names are different reasons, and each says its name', () => {
  const reasons = new Reasons<null>();
  for (const name of ['Timeout', 'Error']) for (const message of ['slow', '']) reasons.add({ name, message }, null);
  expect(reasons.commonest(9).reasons.map(({ text }) => text)).toEqual(['Timeout: slow', 'Timeout', 'slow', 'Error']);
});

test('each error has one reason, whose key finds it and whose text is true of it', async () => {
  const word = fc.oneof(fc.constantFrom('bad', '"', "'", '""', ':', 'é', '\n'), fc.nat(300).map(String));
  const message = fc.array(word, { minLength: 1, maxLength: 3 }).map((words) => `at ${words.join(' ')}.`);
  const property = fc.property(fc.array(message, { maxLength: 500, size: 'max' }), (messages) => {
    const reasons = reasonsOf(messages);
    expect(reasons.reduce((sum, { count }) => sum + count, 0)).toBe(messages.length);
    for (const { key, text, count, example } of reasons.slice(0, 10)) {
      const counted = messages.filter((message) => matcherOf(key)({ name: 'Error', message }));
      const pattern = new RegExp(`^${text.split('…').map(RegExp.escape).join('.*')}$`);
      expect([counted.length, counted[0]]).toEqual([count, messages[example]]);
      expect(counted.filter((each) => !pattern.test(each))).toEqual([]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 15, endOnFailure: true });
});

test('it says when it can keep no more shapes, and still counts those that it has', () => {
  const reasons = new Reasons<null>();
  const add = (number: number) => reasons.add({ name: `Error${number}`, message: `at ${number}` }, null);
  expect(Array.from({ length: 10_001 }, (_, number) => add(number)).indexOf(false)).toBe(10_000);
  expect(add(7)).toBe(true);
  expect(reasons.commonest(1)).toMatchObject({ reasons: [{ text: 'Error7: at 7', count: 2 }], others: 9999 });
});
