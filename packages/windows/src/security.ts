// Who we are, and who may touch what. Accounts are named by SID, because their names are translated.
import { toNamespacedPath } from 'node:path';
import { slowOrders, win32 } from './calls.ts';
import * as c from './constants.ts';
import { EXPLICIT_ACCESS_W, SECURITY_ATTRIBUTES, TOKEN_USER } from './structs.ts';
import { dwordFrom, pointerFrom, textAt, wide, type Handle, type Pointer } from './types.ts';

/** Memory that Windows allocated for us, freed with the stack. */
function allocated(stack: DisposableStack, call: (out: Buffer) => unknown): Handle {
  return stack.adopt(pointerFrom(call), win32.LocalFree);
}

export function sidText(sid: Pointer): string {
  using stack = new DisposableStack();
  return textAt(allocated(stack, (out) => win32.ConvertSidToStringSidW(sid, out)));
}

export function sidOf(stack: DisposableStack, text: string): Handle {
  return allocated(stack, (out) => win32.ConvertStringSidToSidW(text, out));
}

export function ownToken(stack: DisposableStack, access: number): Handle {
  const token = pointerFrom((out) => win32.OpenProcessToken(win32.GetCurrentProcess(), access, out));
  return stack.adopt(token, win32.CloseHandle);
}

export function ownUserSid(): string {
  using stack = new DisposableStack();
  const token = ownToken(stack, c.TOKEN_QUERY);
  // The SID lies in the same buffer, so the stack keeps that alive.
  const user = stack.adopt(Buffer.alloc(TOKEN_USER.size + c.SECURITY_MAX_SID_SIZE), () => {});
  dwordFrom((length) => win32.GetTokenInformation(token, c.TokenUser, user, user.length, length));
  return sidText(TOKEN_USER.decode(user).User.Sid);
}

/** `sddl` is in the Security Descriptor Definition Language. */
export function descriptorOf(stack: DisposableStack, sddl: string): Handle {
  return allocated(stack, (out) =>
    win32.ConvertStringSecurityDescriptorToSecurityDescriptorW(sddl, c.SDDL_REVISION_1, out, null),
  );
}

export function daclOf(stack: DisposableStack, sddl: string): Handle {
  const descriptor = descriptorOf(stack, sddl);
  return pointerFrom((out) => win32.GetSecurityDescriptorDacl(descriptor, Buffer.alloc(4), out, Buffer.alloc(4)));
}

export function attributesOf(stack: DisposableStack, sddl: string): Buffer {
  return SECURITY_ATTRIBUTES.encode({
    nLength: SECURITY_ATTRIBUTES.size,
    lpSecurityDescriptor: descriptorOf(stack, sddl),
  });
}

/** Replaces who may use a file or folder. It inherits nothing afterwards, and what it holds inherits anew. */
export async function setAccess(path: string, sddl: string): Promise<void> {
  using stack = new DisposableStack();
  const parts = (c.DACL_SECURITY_INFORMATION | c.PROTECTED_DACL_SECURITY_INFORMATION) >>> 0;
  const name = wide(toNamespacedPath(path));
  await slowOrders.SetNamedSecurityInfoW(name, c.SE_FILE_OBJECT, parts, null, null, daclOf(stack, sddl), null);
}

function currentAccess(stack: DisposableStack, object: Handle, type: number): { descriptor: Handle; dacl: Handle } {
  const dacl = Buffer.alloc(8);
  const descriptor = allocated(stack, (out) =>
    win32.GetSecurityInfo(object, type, c.DACL_SECURITY_INFORMATION, null, null, dacl, null, out),
  );
  return { descriptor, dacl: dacl.readBigUInt64LE() };
}

/** Who may use an object, in SDDL. */
export function accessOf(object: Handle, type: number): string {
  using stack = new DisposableStack();
  const { descriptor } = currentAccess(stack, object, type);
  const [revision, parts] = [c.SDDL_REVISION_1, c.DACL_SECURITY_INFORMATION];
  return textAt(
    allocated(stack, (out) =>
      win32.ConvertSecurityDescriptorToStringSecurityDescriptorW(descriptor, revision, parts, out, null),
    ),
  );
}

/** A handle through which to read, or with WRITE_DAC also change, who may use a file or folder. */
export function openForAccess(stack: DisposableStack, path: string, access = 0): Handle {
  const sharing = c.FILE_SHARE_READ | c.FILE_SHARE_WRITE | c.FILE_SHARE_DELETE;
  const [name, flags] = [toNamespacedPath(path), c.FILE_FLAG_BACKUP_SEMANTICS];
  const file = win32.CreateFileW(name, c.READ_CONTROL | access, sharing, null, c.OPEN_EXISTING, flags, null);
  return stack.adopt(file, win32.CloseHandle);
}

/** Adds to who may use an object. Granting the same again changes nothing. */
export function grant(object: Handle, type: number, sid: string, rights: number): void {
  using stack = new DisposableStack();
  const { dacl } = currentAccess(stack, object, type);
  // With no list everyone has access, and a list of one entry would shut the rest out.
  if (!dacl) return;
  const entry = EXPLICIT_ACCESS_W.encode({
    grfAccessPermissions: rights,
    grfAccessMode: c.GRANT_ACCESS,
    Trustee: { TrusteeForm: c.TRUSTEE_IS_SID, ptstrName: sidOf(stack, sid) },
  });
  const merged = allocated(stack, (out) => win32.SetEntriesInAclW(1, entry, dacl, out));
  win32.SetSecurityInfo(object, type, c.DACL_SECURITY_INFORMATION, null, null, merged, null);
}

/** A mask of rights, as SDDL writes it. */
export function rights(mask: number): string {
  return `0x${mask.toString(16)}`;
}

/** SDDL for a folder of one account's, the system's and the admins'. Owning a file in it gives no rights. */
export function privateAccess(sid: string): string {
  return `D:P(A;OICI;FA;;;${sid})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;RC;;;OW)`;
}
