// Against a stand-in, so this shows what Windows is asked, and not what it does.
import { resolve, toNamespacedPath } from 'node:path';
import { ERROR_ACCESS_DENIED } from '@idlegrid/windows/constants';
import { expect, test, vi } from 'vitest';
import { FakeWindows, userSid } from '../../test/support/fake-win32.ts';
import { closeWindowsFolder } from './windows-folder.ts';

vi.mock('@idlegrid/windows/library', () => import('../../test/support/fake-win32.ts'));

test('the folder is granted to its account, the system and the administrators alone', async () => {
  const windows = new FakeWindows();
  await closeWindowsFolder('grid');
  expect(windows.access.get(toNamespacedPath(resolve('grid')))).toBe(
    `D:P(A;OICI;FA;;;${userSid})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;RC;;;OW)`,
  );
});

test('a folder that cannot be closed is refused', async () => {
  new FakeWindows().failure = (name) => (name === 'SetNamedSecurityInfoW' ? ERROR_ACCESS_DENIED : undefined);
  await expect(closeWindowsFolder('grid')).rejects.toThrow('to other users');
});
