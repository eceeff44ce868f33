import { expect, test } from 'vitest';
import { startSlots } from '../../test/support/slots-rig.ts';

const text = { layout: { format: 'text' } };

test('table rows go in as objects, and unreadable ones never reach the program', async () => {
  const { program, run } = await startSlots();
  const work = program(`sed 's/}$/,"name":"x"}/; s/.*skip.*/null/'`, {
    layout: { format: 'table', columns: ['Name', '1'] },
  });
  const { results } = await run(work, [['a', '007'], ['b'], ['skip', '']], { problems: { 1: 'too few fields' } });
  expect(results).toEqual([
    { Name: 'x', 1: '007' },
    expect.objectContaining({ message: 'too few fields', final: true }),
    undefined,
  ]);
});

test('text is bare both ways, with any line end', async () => {
  const { program, run } = await startSlots();
  const work = program(String.raw`read a; read b; printf '%s\r\n\n%s' "$a" "$b"`, text);
  expect((await run(work, ['"é"', 'null', 'c'])).results).toEqual(['"é"', '', 'null']);
});

test('it starts among its files, with params as variables and standard error as its log', async () => {
  const { program, run } = await startSlots();
  const files = { 'bin/go.sh': '#!/bin/sh\necho hello >&2; echo "$IDLEGRID_PARAM_MIN_AGE $(cat word)"', word: 'years' };
  const { results, log } = await run(program('bin/go.sh', { ...text, files, params: { 'min-age': '18' } }), ['']);
  expect([results, log]).toEqual([['18 years'], 'hello\n']);
});

test('a line that is not UTF-8 fails alone, and large integers pass', async () => {
  const { program, run } = await startSlots();
  const { lines } = await run(program(String.raw`sed 's/^2$/"\xff"/'`), [2, 2n ** 70n, 5n]);
  expect(lines).toEqual([expect.stringMatching(/^!.*not UTF-8/), String(2n ** 70n), '5']);
});

test('a line that is not JSON may have made others slip, so it rejects only a record that is alone', async () => {
  const { program, run } = await startSlots();
  for (const command of [`sed '/^2$/i oops' | sed '/^4$/d'`, `sed '/^2$/d'; printf oops`]) {
    const { lines, release } = await run(program(command), [1, 2, 3, 4, 5]);
    expect(lines).toEqual([]);
    expect(release).toMatchObject({ cause: 'crashed', error: { message: expect.stringMatching(/not JSON.*oops/) } });
  }
  expect((await run(program('echo oops'), [1])).lines).toEqual([expect.stringMatching(/^!.*not JSON.*oops/)]);
});

test('a large chunk comes back whole', async () => {
  const { program, run } = await startSlots();
  const records = Array.from({ length: 30_000 }, (_, index) => `${index}`.repeat(20));
  expect((await run(program('cat'), records)).results).toEqual(records);
});

test.each([
  ['cat; echo broken >&2; exit 3', 'crashed', 'The program exited with status 3: broken'],
  ['head -n 1', 'crashed', 'read 2 lines and wrote 1 line.'],
  ['cat; echo 3', 'crashed', 'read 2 lines and wrote 3 lines.'],
  ['head -c 80000000 /dev/zero', 'crashed', 'more than 64MB'],
  ['while read n; do [ $n = 1 ] || no-such-program || exit; echo $n; done', 'crashed', 'status 127: '],
  ['read n && exit 126; exit 1', 'crashed', 'status 126'],
  ['cat | no-such-program', 'unstartable', 'no-such-program: '],
  ['no-such-program', 'unstartable', 'no-such-program: '],
])('nothing counts after: %s', async (command, cause, message) => {
  const { program, run } = await startSlots();
  const { lines, release } = await run(program(command), [1, 2]);
  expect(lines).toEqual([]);
  expect(release).toMatchObject({ cause, error: { message: expect.stringContaining(message) } });
});

test('the timeout is for each record, also where output is held back', async () => {
  const { program, run } = await startSlots();
  const slow = program('sleep 1.5; cat', { timeoutMs: 1000 });
  const records = Array.from({ length: 20 }, () => 1);
  expect((await run(slow, records)).results).toEqual(records);
  expect((await run(slow, [1])).release).toMatchObject({ cause: 'crashed', alone: true, error: { name: 'Timeout' } });
});
