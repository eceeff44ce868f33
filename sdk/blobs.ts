import { createReadStream } from 'node:fs';
import type { Connection } from '@idlegrid/endpoint';
import { blobPartBytes, limits, Refusal } from '@idlegrid/protocol';

type Content = { hash: string; bytes: number };
/** Code in memory, or a task's file. These go into the coordinator's database. */
type Small = Content & ({ code: Buffer } | { path: string });
/** A toolkit's archive goes into the coordinator's folder of files. */
export type Blob = Small | (Content & { archive: string });

const missingBlobStatus = 412;

/** Uploads the code and files that the coordinator lacks. */
export class BlobSender {
  readonly #connection: Connection;
  /** Remembered so that a further call of the same task takes one request, not two. */
  readonly #sent = new Map<string, Promise<void>>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Makes a request that needs these blobs. */
  async sendFor<T>(blobs: Blob[], request: () => Promise<T>): Promise<T> {
    try {
      await this.#send(blobs);
      return await request();
    } catch (error) {
      for (const { hash } of blobs) this.#sent.delete(hash);
      if (!(error instanceof Refusal && error.status === missingBlobStatus)) throw error;
      // The coordinator clears away blobs that no job uses, so what was remembered may be gone.
      await this.#send(blobs);
      return request();
    }
  }

  async #send(blobs: Blob[]): Promise<void> {
    const fresh = blobs.filter(({ hash }) => !this.#sent.has(hash));
    const sending = this.#sendMissing(fresh.filter((blob): blob is Small => !('archive' in blob)));
    for (const { hash } of fresh) this.#sent.set(hash, sending);
    await Promise.all(blobs.map(({ hash }) => this.#sent.get(hash)!));
  }

  async #sendMissing(blobs: Small[]): Promise<void> {
    const { call } = this.#connection;
    for (let start = 0; start < blobs.length; start += limits.filesPerTask) {
      const batch = blobs.slice(start, start + limits.filesPerTask);
      const missing = await call('findMissingBlobs', { body: { hashes: batch.map(({ hash }) => hash) } });
      for (const blob of batch.filter(({ hash }) => missing.hashes.includes(hash))) {
        const { hash, bytes } = blob;
        for (let number = 0; number * blobPartBytes < bytes; number++) {
          await call('putBlobPart', { hash, number, body: await readPart(blob, number * blobPartBytes) });
        }
        await call('sealBlob', { hash, body: { bytes } });
      }
    }
  }
}

async function readPart(blob: Small, start: number): Promise<Buffer> {
  if ('code' in blob) return blob.code.subarray(start, start + blobPartBytes);
  return Buffer.concat(await createReadStream(blob.path, { start, end: start + blobPartBytes - 1 }).toArray());
}
