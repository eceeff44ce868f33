import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { ownZone } from './time-zones.ts';

afterEach(() => void vi.unstubAllEnvs());

test.each([
  ['Asia/Tokyo', 'Asia/Tokyo'],
  [':Europe/Tirane', 'Europe/Tirane'],
  ['JST-9', 'Etc/GMT-9'],
  ['UTC+3', 'Etc/GMT+3'],
  ['GMT-2', 'Etc/GMT-2'],
  ['Mars/Olympus', 'UTC'],
  ['', 'UTC'],
])('TZ=%s gives %s, in which dates read as they do in this process', (variable, zone) => {
  vi.stubEnv('TZ', variable);
  expect(ownZone()).toBe(zone);
  for (const time of ['2024-01-01T00:30', '2024-07-01T00:30'])
    expect(Temporal.PlainDateTime.from(time).toZonedDateTime(zone).epochMilliseconds).toBe(new Date(time).getTime());
});

test("TZ may be a link to a zone's file", () => {
  const dir = tempDir();
  mkdirSync(join(dir, 'zoneinfo/Europe'), { recursive: true });
  writeFileSync(join(dir, 'zoneinfo/Europe/Berlin'), '');
  symlinkSync('zoneinfo/Europe/Berlin', join(dir, 'localtime'));
  vi.stubEnv('TZ', `:${join(dir, 'localtime')}`);
  expect(ownZone()).toBe('Europe/Berlin');
});
