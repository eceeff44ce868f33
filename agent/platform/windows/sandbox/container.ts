// An AppContainer: an identity that can open only what names it or every container, and has no network of its own.
import { rm } from 'node:fs/promises';
import { isWin32Error, slowOrders, unless, win32 } from '@idlegrid/windows/calls';
import * as c from '@idlegrid/windows/constants';
import { grant, openForAccess, sidOf, sidText } from '@idlegrid/windows/security';
import { SECURITY_CAPABILITIES, SID_AND_ATTRIBUTES } from '@idlegrid/windows/structs';
import { pointerFrom, textAt } from '@idlegrid/windows/types';
import type { Rung } from './ladder.ts';

const everyContainer = 'S-1-15-2-1';
/** internetClient and privateNetworkClientServer. No capability opens this PC's own addresses. */
const networkCapabilities = ['S-1-15-3-1', 'S-1-15-3-3'];
const displayName = 'Idlegrid task';

export class Container {
  readonly name: string;
  readonly identity: Rung['identity'];
  readonly sid: string;
  /** A profile has a folder, where Windows points TEMP, and a registry key. So no two jobs may share one. */
  folder: string | undefined;
  #exists = false;

  constructor(name: string, identity: Rung['identity']) {
    using stack = new DisposableStack();
    this.name = name;
    this.identity = identity;
    const derived = pointerFrom((out) => win32.DeriveAppContainerSidFromAppContainerName(name, out));
    this.sid = sidText(stack.adopt(derived, win32.FreeSid));
  }

  /** Call `delete` even where this fails. */
  async create(): Promise<void> {
    await this.#create().catch(async (error: unknown) => {
      if (!isWin32Error(error, c.ERROR_ALREADY_EXISTS)) throw error;
      await this.deleteLeftover();
      await this.#create();
    });
  }

  /** Deletes the container of this name that an earlier agent left. */
  async deleteLeftover(): Promise<void> {
    this.#exists = true;
    if (this.identity === 'profile') this.folder = await folderOf(this.sid).catch(() => undefined);
    await this.delete();
  }

  /** Where this fails, it can be called again. */
  async delete(): Promise<void> {
    if (!this.#exists) return;
    using stack = new DisposableStack();
    if (this.identity === 'profile') await slowOrders.DeleteAppContainerProfile(this.name);
    else await slowOrders.AppContainerUnregisterSid(sidOf(stack, this.sid));
    // Windows reports success even where a scanner kept it from deleting a file.
    if (this.folder?.includes(this.name)) await rm(this.folder, { recursive: true, force: true, maxRetries: 5 });
    this.#exists = false;
  }

  async #create(): Promise<void> {
    using stack = new DisposableStack();
    if (this.identity === 'registered') {
      await slowOrders.AppContainerRegisterSid(sidOf(stack, this.sid), this.name, displayName);
      this.#exists = true;
      return;
    }
    const out = Buffer.alloc(8);
    await slowOrders.CreateAppContainerProfile(this.name, displayName, 'Confines one Idlegrid task', null, 0, out);
    stack.adopt(out.readBigUInt64LE(), win32.FreeSid);
    this.#exists = true;
    this.folder = await folderOf(this.sid);
  }
}

async function folderOf(sid: string): Promise<string> {
  using stack = new DisposableStack();
  const out = Buffer.alloc(8);
  await slowOrders.GetAppContainerFolderPath(sid, out);
  return textAt(stack.adopt(out.readBigUInt64LE(), win32.CoTaskMemFree));
}

/** For a Node or a runner in a user's own folder. What is under Program Files cannot be changed, and is shared already. */
export function shareWithContainers(path: string): void {
  unless([c.ERROR_ACCESS_DENIED], () => {
    using stack = new DisposableStack();
    const file = openForAccess(stack, path, c.WRITE_DAC);
    grant(file, c.SE_FILE_OBJECT, everyContainer, c.FILE_GENERIC_READ | c.FILE_GENERIC_EXECUTE);
  });
}

export function capabilitiesOf(stack: DisposableStack, { sid }: Container, network: boolean, shared: string[]): Buffer {
  const granted = [...(network ? networkCapabilities : []), ...shared].map((capability) => ({
    Sid: sidOf(stack, capability),
    Attributes: c.SE_GROUP_ENABLED,
  }));
  return SECURITY_CAPABILITIES.encode({
    AppContainerSid: sidOf(stack, sid),
    Capabilities: granted.length > 0 ? SID_AND_ATTRIBUTES.encode(...granted) : null,
    CapabilityCount: granted.length,
  });
}
