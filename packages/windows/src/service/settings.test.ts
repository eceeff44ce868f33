import { expect, test } from 'vitest';
import { sidOfService } from './settings.ts';

test("a service's SID is the one that Windows gives it", () => {
  expect(sidOfService('TrustedInstaller')).toBe('S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464');
});
