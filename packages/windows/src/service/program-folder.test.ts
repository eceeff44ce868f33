import { expect, test } from 'vitest';
import { letsUsersWrite } from './program-folder.ts';

const admins = '(A;ID;FA;;;SY)(A;OICIIOID;GA;;;BA)(A;OICIIOID;GA;;;CO)';

test.each([
  ['(A;ID;0x1200a9;;;BU)(A;OICIIOID;GXGR;;;BU)(A;ID;0x1200a9;;;AC)', false],
  ['(D;;FA;;;BU)(A;;FRFX;;;WD)', false],
  ['(A;ID;0x1301bf;;;AU)', true],
  ['(A;OICIIOID;SDGXGWGR;;;AU)', true],
  ['(A;CIID;DCLCRPCR;;;BU)', true],
  ['(A;OICI;FA;;;S-1-5-21-1-2-3-513)', true],
])('whether %s lets users write: %s', (entries, expected) => {
  expect(letsUsersWrite(`D:AI${admins}${entries}`)).toBe(expected);
});

test.each(['', 'D:NO_ACCESS_CONTROL'])('with no list, as in %j, users can write', (sddl) => {
  expect(letsUsersWrite(sddl)).toBe(true);
});
