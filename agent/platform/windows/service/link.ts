// Where the service finds its link: in a file that `setup` left for it, or else in the policy key.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Check, Platform } from '../../platform.ts';
import { unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { openKey, readText } from '@idlegrid/windows/registry';
import { accessOf, descriptorOf } from '@idlegrid/windows/security';
import { pointerFrom } from '@idlegrid/windows/types';
import { isServiceDir, policyKey, serviceDataDir, serviceSid } from './names.ts';
import { adoptInstalledProxy, policyProxy } from './proxy.ts';

const policyValue = 'Join';
const linkFile = (): string => join(serviceDataDir(), 'link');

export const installedLink: Platform['installedLink'] = async (dataDir) => {
  if (!isServiceDir(dataDir)) return undefined;
  // A policy may bring the link and the proxy together, while the service waits.
  adoptInstalledProxy();
  const saved = await readFile(linkFile(), 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
  // The policy's value stays: Group Policy would only write it again.
  const link = saved?.trim() || policyLink();
  return link ? { link, forget: () => rm(linkFile(), { force: true }) } : undefined;
};

function policyLink(): string | undefined {
  return readText(c.HKEY_LOCAL_MACHINE, policyKey, policyValue)?.trim();
}

export function saveLink(link: string): Promise<void> {
  return writeFile(linkFile(), link, { flush: true });
}

/** Every user can read a policy key, unless it is made otherwise. A value that arrives later is then hidden too. */
export function hidePolicyKey(): void {
  using stack = new DisposableStack();
  const key = pointerFrom((out) =>
    win32.RegCreateKeyExW(c.HKEY_LOCAL_MACHINE, policyKey, 0, null, 0, c.KEY_READ | c.WRITE_DAC, null, out, null),
  );
  stack.adopt(key, win32.RegCloseKey);
  const access = descriptorOf(stack, `D:P(A;CI;KA;;;SY)(A;CI;KA;;;BA)(A;CI;KR;;;${serviceSid})`);
  win32.RegSetKeySecurity(key, (c.DACL_SECURITY_INFORMATION | c.PROTECTED_DACL_SECURITY_INFORMATION) >>> 0, access);
}

/** A key that holds a link or a proxy is the admin's, and stays. */
export function removeEmptyPolicyKey(): void {
  if (!policyLink() && !policyProxy())
    unless([c.ERROR_FILE_NOT_FOUND], () => win32.RegDeleteKeyW(c.HKEY_LOCAL_MACHINE, policyKey));
}

/** A policy that replaces the key, and does not update it, opens it to users again. */
export function checkPolicyKey(): Check[] {
  using stack = new DisposableStack();
  const key = (policyLink() || policyProxy()) && openKey(stack, c.HKEY_LOCAL_MACHINE, policyKey);
  if (!key) return [];
  const name = 'policy key';
  if (!/;(AU|BU|IU|WD)\)/.test(accessOf(key, c.SE_REGISTRY_KEY)))
    return [{ name, ok: true, detail: 'hidden from users' }];
  const remedy =
    'As an admin, run "idlegrid-agent setup", and have Group Policy update the value, not replace the key.';
  return [{ name, ok: false, detail: `users can read the link or proxy in HKLM\\${policyKey}`, remedy }];
}
