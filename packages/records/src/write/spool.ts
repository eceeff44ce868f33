import { randomUUID } from 'node:crypto';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';

const lengthBytes = 4;

/** Takes in every piece before it gives the first back, keeping them on disk meanwhile. */
export async function* spool(pieces: AsyncIterable<string>, folder: string): AsyncGenerator<Buffer> {
  const path = join(folder, `.idlegrid-${randomUUID()}.tmp`);
  const file = await open(path, 'wx+', 0o600);
  try {
    // Removed while open, which Windows allows too, so that not even a killed process leaves it behind.
    await rm(path);
    let size = 0;
    for await (const piece of pieces) {
      const framed = Buffer.allocUnsafe(lengthBytes + Buffer.byteLength(piece));
      framed.writeUInt32LE(framed.write(piece, lengthBytes));
      await file.writeFile(framed);
      size += framed.length;
    }

    let position = 0;
    async function take(length: number): Promise<Buffer> {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
      if (bytesRead !== length) throw new Error(`A temporary file in ${folder} was cut short.`);
      position += length;
      return buffer;
    }
    while (position < size) yield await take((await take(lengthBytes)).readUInt32LE());
  } finally {
    await file.close();
  }
}
