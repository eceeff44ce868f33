import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';

/** A file to write and read back. It is removed while open, which Windows allows too, so not even a killed process leaves it. */
export async function openScratchFile(folder: string): Promise<FileHandle> {
  const path = join(folder, `.idlegrid-${randomUUID()}.tmp`);
  const file = await open(path, 'wx+', 0o600);
  await rm(path).catch(async (error: unknown) => {
    await file.close();
    throw error;
  });
  return file;
}
