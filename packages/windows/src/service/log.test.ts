import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { openLog } from './log.ts';

test('a full log is set aside, and only the last few are kept', async () => {
  const dir = tempDir();
  const { log, flush } = openLog(dir, 'agent', { fileBytes: 60, olderFiles: 2, waitingBytes: 1000 });
  for (let line = 1; line <= 9; line++) {
    log(`line ${line}`);
    await flush();
  }
  const linesOf = (name) => [
    name,
    readFileSync(join(dir, name), 'utf8')
      .match(/\d(?=\r\n)/g)
      .join(),
  ];
  expect(Object.fromEntries(readdirSync(dir).map(linesOf))).toEqual({
    'agent.log': '9',
    'agent.1.log': '7,8',
    'agent.2.log': '5,6',
  });
});

test('a log that cannot be written stops nothing', async () => {
  const { log, flush } = openLog(join(tempDir(), 'missing'), 'agent');
  log('lost');
  await expect(flush()).resolves.toBeUndefined();
});
