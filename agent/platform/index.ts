import { GridError } from '@idlegrid/basics';
import type { Platform } from './platform.ts';

/** The one place that asks which system this is. */
export async function loadPlatform(): Promise<Platform> {
  if (process.platform === 'win32') return (await import('./windows/index.ts')).windowsPlatform;
  if (process.platform === 'linux') return (await import('./linux/index.ts')).linuxPlatform;
  throw new GridError(`The agent runs on Linux and Windows, and this is ${process.platform}.`);
}
