// Loads koffi on first use, so that an agent on another system never touches it.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { isSea } from 'node:sea';
import type Koffi from 'koffi';

let loaded: typeof Koffi | undefined;

export function koffi(): typeof Koffi {
  return (loaded ??= isSea() ? besideExecutable() : createRequire(import.meta.url)('koffi'));
}

/** Windows loads a library only from a file, so the installer puts the addon beside the executable. */
function besideExecutable(): unknown {
  const addon = { exports: {} };
  process.dlopen(addon, join(dirname(process.execPath), 'koffi.node'));
  return addon.exports;
}
