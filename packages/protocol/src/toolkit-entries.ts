// What a toolkit's archive may hold. The submitter checks it to explain, and the PC to protect itself.
import { limits } from './limits.ts';

const windowsDevice = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)/i;
const partBytes = 255;
const clusterBytes = 4096;

/** Nothing where `name` is a path with forward slashes, which stays in its folder and means itself on that system. */
export function whyNotInToolkit(name: string, onWindows: boolean): string | undefined {
  const parts = name.split('/');
  if (name.includes('\0') || parts.some((part) => /^\.{0,2}$/.test(part))) return 'it is not a plain relative path';
  if (Buffer.byteLength(name) > limits.pathBytes || parts.some((part) => Buffer.byteLength(part) > partBytes))
    return `its name is over ${partBytes} bytes, or its path over ${limits.pathBytes}`;
  if (onWindows && parts.some((part) => windowsDevice.test(part) || /[\p{Cc}\\:*?"<>|]|[. ]$/u.test(part)))
    return 'Windows does not allow its name';
  return undefined;
}

/** Every file, folder and link takes at least one cluster, so that room also bounds their number. */
export function roomFor(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / clusterBytes)) * clusterBytes;
}
