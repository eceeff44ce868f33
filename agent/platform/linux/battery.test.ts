import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { isOnBattery } from './battery.ts';

const battery = (status, rest = {}) => ({ type: 'Battery', present: 1, status, ...rest });
const mains = (online) => ({ type: 'Mains', online });

test.each([
  ['a desktop with no supplies', {}, false],
  ['a laptop on mains', { AC: mains(1), BAT0: battery('Charging') }, false],
  ['an unplugged laptop', { AC: mains(0), BAT0: battery('Discharging') }, true],
  ['an unplugged laptop whose battery says Unknown', { AC: mains(0), BAT0: battery('Unknown') }, true],
  [
    'an oddly named adapter, with a battery being cycled',
    { 'macsmc-ac': mains(1), CMB1: battery('Discharging') },
    false,
  ],
  ['an oddly named battery', { axp288_fuel_gauge: battery('Discharging') }, true],
  [
    'a USB-C charger',
    { AC: mains(0), ucsi: { type: 'USB', scope: 'Device', online: 1 }, BAT0: battery('Full') },
    false,
  ],
  ['a charger with no driver', { AC: mains(0), BAT0: battery('Charging') }, false],
  ['a second battery that rests', { BAT0: battery('Not charging'), BAT1: battery('Discharging') }, true],
  [
    "a desktop with a mouse's battery",
    { hidpp_battery_0: battery('Discharging', { scope: 'Device', online: 1 }) },
    false,
  ],
  [
    'an unplugged laptop with a mouse',
    { BAT0: battery('Discharging'), mouse: battery('Full', { scope: 'Device', online: 1 }) },
    true,
  ],
  ['an empty battery bay', { AC: mains(0), BAT0: battery('Unknown', { present: 0 }) }, false],
  ['a desktop with an unused USB-C port', { ucsi: { type: 'USB', online: 0 } }, false],
  ['a desktop on its UPS', { ups: { type: 'UPS', status: 'Discharging' } }, true],
])('%s', (_, supplies, expected) => {
  const dir = tempDir();
  for (const [name, attributes] of Object.entries(supplies)) {
    mkdirSync(join(dir, name));
    for (const [attribute, value] of Object.entries(attributes))
      writeFileSync(join(dir, name, attribute), `${String(value)}\n`);
  }
  expect(isOnBattery(dir)).toBe(expected);
});
