import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { checkWakeOnLan, hasLid } from './devices.ts';

function classes(files) {
  const dir = tempDir();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), `${String(content)}\n`);
  }
  return dir;
}

test('a lid is told from other switches, such as a headphone jack', () => {
  const others = { 'input/input1/capabilities/sw': '0', 'input/input2/capabilities/sw': '14' };
  expect(hasLid(classes(others))).toBe(false);
  expect(hasLid(classes({ ...others, 'input/input0/capabilities/sw': '1' }))).toBe(true);
});

test('only an armed wired card counts for wake-on-LAN', () => {
  const wireless = { 'net/lo/mtu': '', 'net/wlan0/phy80211': '', 'net/wlan0/device/power/wakeup': 'enabled' };
  const check = (wakeup) => checkWakeOnLan(classes({ ...wireless, 'net/eno1/device/power/wakeup': wakeup }));
  expect(checkWakeOnLan(classes(wireless))).toEqual([]);
  expect(check('disabled')[0].detail).toContain('no wired card is armed');
  expect(check('enabled')[0].detail).toBe('eno1 may wake this PC');
});
