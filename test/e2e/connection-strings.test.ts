import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { idlegridBin } from '../support/processes.ts';
import { UserShell } from '../support/user-shell.ts';

const keywords = 'host=127.0.0.1 user=me password=hunter2';
const oneSlash = 'postgres:/me:hunter2@127.0.0.1/crm';

test.each([
  ['run --local --exec cat --output - --input', keywords],
  ['run --local --exec cat --range 1..2 --output', oneSlash],
  ['run --local --exec cat --output - --each', oneSlash],
  ['serve --listen 127.0.0.1:0 --data grid --database', keywords],
  ['serve --listen 127.0.0.1:0 --data', oneSlash],
  ['serve --data grid --database host=127.0.0.1', 'password=hunter2'],
  ['restore none.backup --data', keywords],
])('%s %s is refused with the remedy, and its password is neither shown nor stored', async (words, place) => {
  const shell = new UserShell();
  const { status, stdout, stderr } = await shell.run([idlegridBin, ...words.split(' '), place]);
  expect(status).not.toBe(0);
  expect(stderr).toMatch(/postgres:\/\/|in quotes/);
  expect(stdout + stderr).not.toContain('hunter2');
  expect(readdirSync(shell.dir, { recursive: true }).join()).not.toContain('hunter2');
});
