import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { formatReport, readReports } from './helper-line.ts';

function listen() {
  const [pipe, reports] = [new PassThrough(), []];
  readReports(pipe, (report) => reports.push(report));
  return { pipe, reports };
}

test('reports arrive whole, however they are cut', async () => {
  const sent = [
    { idleMs: 0, fullScreen: true, microphone: false },
    { idleMs: 2 ** 40, fullScreen: false, microphone: true },
  ];
  const { pipe, reports } = listen();
  for (const byte of sent.map(formatReport).join('')) pipe.write(byte);
  await once(pipe.end(), 'end');
  expect(reports).toEqual(sent);
});

test.each([
  ['a negative time', '-5 0 0\n'],
  ['a session of its choosing', '5 0 0 2\n'],
  ['a line without end', '1'.repeat(100)],
  ['a flood', '5 0 0\n'.repeat(2000)],
])('the service hangs up on %s', async (_, text) => {
  const { pipe, reports } = listen();
  pipe.write(text);
  await once(pipe, 'close');
  expect(reports).toEqual([]);
});
