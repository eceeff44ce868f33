// user32.dll, which Node loads, ends a process with 0xC0000142 unless it may use its window station and desktop.
// A login's admit every container. A service's admit none, so each container is added to their lists. A slot's container
// always has the same SID, so the lists grow by one entry a slot at most.
import { randomUUID } from 'node:crypto';
import { win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { ownSessionId } from '@idlegrid/windows/processes';
import { attributesOf, grant, ownUserSid } from '@idlegrid/windows/security';
import { textAt, type Handle } from '@idlegrid/windows/types';
import type { Rung } from './ladder.ts';

/** Loading user32.dll takes the right to exit Windows. Doing so takes a privilege too, which no runner has. */
const stationRights = c.READ_CONTROL | c.WINSTA_READATTRIBUTES | c.WINSTA_ACCESSGLOBALATOMS | c.WINSTA_EXITWINDOWS;
const desktopRights =
  c.READ_CONTROL |
  c.DESKTOP_READOBJECTS |
  c.DESKTOP_WRITEOBJECTS |
  c.DESKTOP_CREATEWINDOW |
  c.DESKTOP_CREATEMENU |
  c.DESKTOP_ENUMERATE;
/** All that reading, writing and executing mean on a service's station. */
const widerStationRights =
  stationRights | c.WINSTA_ENUMDESKTOPS | c.WINSTA_ENUMERATE | c.WINSTA_ACCESSCLIPBOARD | c.WINSTA_CREATEDESKTOP;
const lowIntegrity = 'S:(ML;;NW;;;LW)';

export class Desktops {
  /** All containers share it, because a session has room for only a few desktops. */
  #private: { handle: Handle; path: string } | undefined;

  /** Gives the desktop's path for a new process, or nothing for the agent's own. */
  admit(sid: string, desktop: Rung['desktop']): string | undefined {
    const isService = ownSessionId() === 0;
    const rights = desktop === 'shared' ? stationRights : widerStationRights;
    if (isService) grant(win32.GetProcessWindowStation(), c.SE_WINDOW_OBJECT, sid, rights);
    if (desktop === 'shared') {
      if (isService) grant(ownDesktop(), c.SE_WINDOW_OBJECT, sid, desktopRights);
      return undefined;
    }
    this.#private ??= createDesktop();
    grant(this.#private.handle, c.SE_WINDOW_OBJECT, sid, desktopRights);
    return this.#private.path;
  }

  close(): void {
    if (this.#private) win32.CloseDesktop(this.#private.handle);
    this.#private = undefined;
  }
}

function ownDesktop(): Handle {
  return win32.GetThreadDesktop(win32.GetCurrentThreadId());
}

function createDesktop(): { handle: Handle; path: string } {
  using stack = new DisposableStack();
  // A service's station is not WinSta0, and its name depends on the account.
  const station = Buffer.alloc(1024);
  win32.GetUserObjectInformationW(win32.GetProcessWindowStation(), c.UOI_NAME, station, station.length, null);
  const name = `idlegrid-${randomUUID()}`;
  const attributes = attributesOf(stack, `D:(A;;GA;;;${ownUserSid()})(A;;GA;;;SY)${lowIntegrity}`);
  const before = ownDesktop();
  using unfinished = new DisposableStack();
  const created = win32.CreateDesktopW(name, null, null, 0, desktopRights | c.WRITE_DAC, attributes);
  const handle = unfinished.adopt(created, win32.CloseDesktop);
  // The reference says that the thread moves to the new desktop. There it would see no input.
  if (ownDesktop() !== before) win32.SetThreadDesktop(before);
  unfinished.move();
  return { handle, path: `${textAt(station)}\\${name}` };
}
