import { expect, test } from 'vitest';
import { remedy } from './remedy.ts';

const denied = 'bwrap: setting up uid map: Permission denied';

test.each([
  ['./tree: 3: exec: bwrap: not found', {}, 'apt install bubblewrap'],
  [denied, { 'kernel/apparmor_restrict_unprivileged_userns': '1' }, 'AppArmor'],
  [denied, { 'kernel/unprivileged_userns_clone': '0' }, 'unprivileged_userns_clone=1'],
  [denied, { 'user/max_user_namespaces': '0' }, 'max_user_namespaces'],
  [denied, {}, 'containers'],
])('%s with %j', (failure, sysctls, advice) => {
  expect(remedy(failure, false, (name) => sysctls[name] ?? '')).toContain(advice);
});

test("under a strict AppArmor, the service is told to load the package's profile", () => {
  const strict = (name) => (name.startsWith('kernel/apparmor_restrict') ? '1' : '');
  expect(remedy(denied, true, strict)).toMatch(/AppArmorProfile= cannot.*apparmor_parser -r/);
});
