// Loads koffi on first use, so that an agent on another system never touches it.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { isSea } from 'node:sea';
import type Koffi from 'koffi';

/** What Windows gives a thread. koffi's 128 KiB is too little for calls that antivirus programs hook. */
const threadStackBytes = 2 ** 20;

let loaded: typeof Koffi | undefined;

export function koffi(): typeof Koffi {
  if (loaded) return loaded;
  loaded = (isSea() ? besideExecutable() : createRequire(import.meta.url)('koffi')) as typeof Koffi;
  loaded.config({ async_stack_size: threadStackBytes });
  return loaded;
}

/** Windows loads a library only from a file, so the installer puts the addon beside the executable. */
function besideExecutable(): unknown {
  const addon = { exports: {} };
  process.dlopen(addon, join(dirname(process.execPath), 'koffi.node'));
  return addon.exports;
}
