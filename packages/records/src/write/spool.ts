import { randomUUID } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';

/** Takes in every piece before it gives the first back, keeping them on disk meanwhile. */
export async function* spool(pieces: AsyncIterable<string | Buffer>, folder: string): AsyncGenerator<Buffer> {
  const path = join(folder, `.idlegrid-${randomUUID()}.tmp`);
  const file = await open(path, 'wx+', 0o600);
  try {
    // Removed while open, which Windows allows too, so that not even a killed process leaves it behind.
    await rm(path);
    const sizes: number[] = [];
    for await (const piece of pieces) {
      await file.writeFile(piece);
      sizes.push(Buffer.byteLength(piece));
    }

    let position = 0;
    for (const size of sizes) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(size), 0, size, position);
      if (bytesRead !== size) throw new Error(`A temporary file in ${folder} was cut short.`);
      position += size;
      yield buffer;
    }
  } finally {
    await file.close();
  }
}
