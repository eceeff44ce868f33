// An AppContainer: an identity that can open only what names it or every container, and has no network of its own.
// Windows gives each a folder and a registry key, so each process tree gets a new one and no job finds another's.
import { toNamespacedPath } from 'node:path';
import { isWin32Error, slowOrders, unless, win32 } from '../win32/calls.ts';
import * as c from '../win32/constants.ts';
import { ownSessionId } from '../win32/processes.ts';
import { grant, sidOf, sidText } from '../win32/security.ts';
import { SECURITY_CAPABILITIES, SID_AND_ATTRIBUTES } from '../win32/structs.ts';
import { textAt, type Handle } from '../win32/types.ts';

export interface Container {
  sid: string;
  /** Windows points the container's TEMP here. */
  folder: string;
}

const everyContainer = 'S-1-15-2-1';
/** internetClient and privateNetworkClientServer. No capability opens this PC's own addresses. */
const networkCapabilities = ['S-1-15-3-1', 'S-1-15-3-3'];

/** It is deleted with `leftovers`. */
export async function createContainer(name: string, leftovers: AsyncDisposableStack): Promise<Container> {
  using stack = new DisposableStack();
  const created = await createProfile(name).catch(async (error: unknown) => {
    if (!isWin32Error(error, c.ERROR_ALREADY_EXISTS)) throw error;
    await deleteContainer(name);
    return createProfile(name);
  });
  leftovers.defer(() => deleteContainer(name));
  const sid = sidText(stack.adopt(created, win32.FreeSid));
  const out = Buffer.alloc(8);
  await slowOrders.GetAppContainerFolderPath(sid, out);
  const folder = textAt(stack.adopt(out.readBigUInt64LE(), win32.CoTaskMemFree));
  if (ownSessionId() === 0) admitToDesktop(sid);
  return { sid, folder };
}

async function createProfile(name: string): Promise<Handle> {
  const out = Buffer.alloc(8);
  await slowOrders.CreateAppContainerProfile(name, 'Idlegrid task', 'Confines one Idlegrid task', null, 0, out);
  return out.readBigUInt64LE();
}

/** Succeeds also where there is none. */
export async function deleteContainer(name: string): Promise<void> {
  await slowOrders.DeleteAppContainerProfile(name);
}

/**
 * A login's desktop admits containers, but a service's does not, and user32.dll then ends the process with 0xC0000142.
 * A name always has the same SID, so these lists grow by one entry a slot at most.
 */
function admitToDesktop(sid: string): void {
  const station = c.READ_CONTROL | c.WINSTA_READATTRIBUTES | c.WINSTA_ACCESSGLOBALATOMS;
  const desktop = c.READ_CONTROL | c.DESKTOP_READOBJECTS | c.DESKTOP_WRITEOBJECTS | c.DESKTOP_CREATEWINDOW;
  grant(win32.GetProcessWindowStation(), c.SE_WINDOW_OBJECT, sid, station);
  grant(win32.GetThreadDesktop(win32.GetCurrentThreadId()), c.SE_WINDOW_OBJECT, sid, desktop);
}

/** For a Node or a runner in a user's own folder. What is under Program Files cannot be changed, and is shared already. */
export function shareWithContainers(path: string): void {
  unless([c.ERROR_ACCESS_DENIED], () => {
    using stack = new DisposableStack();
    const sharing = c.FILE_SHARE_READ | c.FILE_SHARE_WRITE | c.FILE_SHARE_DELETE;
    const file = win32.CreateFileW(
      toNamespacedPath(path),
      c.READ_CONTROL | c.WRITE_DAC,
      sharing,
      null,
      c.OPEN_EXISTING,
      0,
      null,
    );
    stack.adopt(file, win32.CloseHandle);
    grant(file, c.SE_FILE_OBJECT, everyContainer, c.FILE_GENERIC_READ | c.FILE_GENERIC_EXECUTE);
  });
}

export function capabilitiesOf(stack: DisposableStack, { sid }: Container, network: boolean): Buffer {
  const granted = (network ? networkCapabilities : []).map((capability) => ({
    Sid: sidOf(stack, capability),
    Attributes: c.SE_GROUP_ENABLED,
  }));
  return SECURITY_CAPABILITIES.encode({
    AppContainerSid: sidOf(stack, sid),
    Capabilities: granted.length > 0 ? SID_AND_ATTRIBUTES.encode(...granted) : null,
    CapabilityCount: granted.length,
  });
}
