import { failureLine, FailureSchema, limits } from '@idlegrid/protocol';
import { expect, test } from 'vitest';
import { describeError } from './failures.ts';

test("an error's code, causes and members are in its fields and in its stack", () => {
  const refused = Object.assign(new Error('refused'), { code: 'ECONNREFUSED' });
  const cause = new AggregateError([refused, 'plain text']);
  const error = describeError(Object.assign(new TypeError('fetch failed', { cause }), { code: 7 }));
  expect(error).toMatchObject({
    name: 'TypeError',
    message: 'fetch failed',
    code: 7,
    cause: {
      name: 'AggregateError',
      errors: [{ message: 'refused', code: 'ECONNREFUSED' }, { message: 'plain text' }],
    },
  });
  expect(error.stack).toMatch(
    /^TypeError: fetch failed\n.*code: 7\nCaused by: AggregateError.*Including: Error: refused.*code: ECONNREFUSED\nIncluding: plain text$/s,
  );
});

test('an error without a message still says something', () => {
  expect(describeError(new AggregateError([new Error('a'), new Error('b')])).message).toBe('a; b');
  expect(describeError(new RangeError()).message).toBe('RangeError');
});

test('the largest error, with itself as its cause, fits what the coordinator takes', () => {
  const huge = '\x01'.repeat(20_000);
  for (const text of [huge, 'a']) {
    const error = Object.assign(new Error(text), { name: text, code: text });
    Object.assign(error, { cause: error, errors: Array.from({ length: 50 }, () => error) });
    const described = describeError(error);
    expect(FailureSchema.parse(described)).toEqual(described);
    expect(failureLine(described).length).toBeLessThan(16 * limits.errorLength);
  }
});
