// The attributes are those of the kernel's Documentation/ABI/testing/sysfs-class-power.
import { join } from 'node:path';
import { listEntries, readTable } from './proc.ts';

/** Goes by each supply's type and scope, because makers name supplies as they please. */
export function isOnBattery(suppliesDir = '/sys/class/power_supply'): boolean {
  const supplies = listEntries(suppliesDir)
    .map((name) => (attribute: string) => readTable(join(suppliesDir, name, attribute)).trim())
    // A mouse or a headset. Asking one for its status can wake its radio and block for seconds.
    .filter((read) => read('scope') !== 'Device' || read('type') === 'USB');
  const stores = supplies.filter((read) => ['Battery', 'UPS'].includes(read('type')));
  const batteries = stores.filter((read) => read('present') !== '0');
  if (batteries.length === 0) return false;

  const adapters = supplies.filter((read) => !stores.includes(read));
  if (adapters.some((read) => Number(read('online')) > 0)) return false;
  // Some adapters have no driver, so the battery's own word counts too.
  const statuses = batteries.map((read) => read('status'));
  if (statuses.includes('Discharging')) return true;
  return !statuses.includes('Charging') && adapters.some((read) => read('type') === 'Mains');
}
