import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { regionVariables } from './region.ts';

test('a program gets its zone under the name that this PC has for it, or does not start', () => {
  const dir = tempDir();
  mkdirSync(join(dir, 'Asia'));
  for (const city of ['Colombo', 'Kolkata']) writeFileSync(join(dir, 'Asia', city), '');
  const table = ['# code\tplace\tzone', 'XX\t+0+0\tNew/Land', 'LK\t+0+0\tAsia/Colombo', 'IN\t+0+0\tAsia/Kolkata\tall'];
  writeFileSync(join(dir, 'zone.tab'), table.join('\n'));
  const nameOf = (timezone) => regionVariables({ region: { timezone }, start: { command: 'date' } }, dir).TZ;
  expect(['Asia/Colombo', 'Asia/Calcutta', 'UTC'].map(nameOf)).toEqual(['Asia/Colombo', 'Asia/Kolkata', 'UTC']);
  expect(() => nameOf('Asia/Tokyo')).toThrow('This PC lacks the time zone Asia/Tokyo. Install or update its tzdata');
});
