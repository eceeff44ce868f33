import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { appendFile, mkdir, readdir, rm, stat, truncate, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { formatSize, GridError } from '@idlegrid/basics';
import { renameWhenFree } from '@idlegrid/basics/held-files';
import { blobPartBytes, Hash } from '@idlegrid/protocol';

export interface Blob {
  hash: string;
  bytes: number;
}

export type FetchPart = (hash: string, number: number, signal: AbortSignal) => Promise<Buffer>;

interface Entry {
  bytes: number;
  users: number;
  /** The file's change time when its hash was last found right. */
  verifiedCtimeMs?: number;
  /** One user at a time checks or fetches it. */
  turn: Promise<unknown>;
}

const keptUnusedMs = 30 * 86_400_000;

/** Code and files, by hash. A fetch that a yield cuts short goes on later from where it stopped. */
export class Cache {
  readonly #dir: string;
  readonly #quotaBytes: number;
  /** The least recently used comes first. */
  readonly #entries = new Map<string, Entry>();

  private constructor(dir: string, quotaBytes: number) {
    this.#dir = dir;
    this.#quotaBytes = quotaBytes;
  }

  /** Sweeps away what is half fetched, long unused or over the quota. */
  static async open(dir: string, quotaBytes = 4 * 2 ** 30): Promise<Cache> {
    await mkdir(dir, { recursive: true });
    const cache = new Cache(dir, quotaBytes);
    const files = await Promise.all(
      (await readdir(dir)).map(async (name) => ({ name, stats: await stat(join(dir, name)).catch(() => undefined) })),
    );
    for (const { name, stats } of files.sort((one, other) => (one.stats?.mtimeMs ?? 0) - (other.stats?.mtimeMs ?? 0))) {
      if (stats?.isFile() && Hash.safeParse(name).success && Date.now() - stats.mtimeMs < keptUnusedMs) {
        cache.#entries.set(name, { bytes: stats.size, users: 0, turn: Promise.resolve() });
      } else await rm(join(dir, name), { recursive: true, force: true });
    }
    await cache.#makeRoom();
    return cache;
  }

  pathOf(hash: string): string {
    return join(this.#dir, hash);
  }

  /** Settles once the blobs are here and verified. They stay until the signal fires. */
  async hold(blobs: Blob[], fetchPart: FetchPart, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const distinct = [...new Map(blobs.map((blob) => [blob.hash, blob])).values()];
    const bytes = distinct.reduce((sum, blob) => sum + blob.bytes, 0);
    if (bytes > this.#quotaBytes) {
      const [size, quota] = [bytes, this.#quotaBytes].map(formatSize);
      throw new GridError(`The task's code and files are ${size}, and an agent keeps ${quota} at most. Send less.`);
    }
    const entries = distinct.map((blob) => this.#use(blob));
    signal.addEventListener('abort', () => entries.forEach((entry) => entry.users--), { once: true });
    await this.#makeRoom();
    for (const [place, entry] of entries.entries()) {
      const provided = entry.turn.then(() => this.#provide(distinct[place]!, entry, fetchPart, signal));
      entry.turn = provided.catch(() => {});
      await provided;
    }
  }

  #use({ hash, bytes }: Blob): Entry {
    const entry = this.#entries.get(hash) ?? { bytes, users: 0, turn: Promise.resolve() };
    this.#entries.delete(hash);
    this.#entries.set(hash, entry);
    entry.bytes = bytes;
    entry.users++;
    return entry;
  }

  async #makeRoom(): Promise<void> {
    let bytes = this.#entries.values().reduce((sum, entry) => sum + entry.bytes, 0);
    for (const [hash, entry] of this.#entries) {
      if (bytes <= this.#quotaBytes) return;
      if (entry.users > 0) continue;
      bytes -= entry.bytes;
      const path = this.pathOf(hash);
      entry.turn = entry.turn.then(() => Promise.allSettled([rm(path), rm(`${path}.part`)]));
      await entry.turn;
      if (entry.users === 0) this.#entries.delete(hash);
    }
  }

  async #provide(blob: Blob, entry: Entry, fetchPart: FetchPart, signal: AbortSignal): Promise<void> {
    const path = this.pathOf(blob.hash);
    const found = await stat(path).catch(() => undefined);
    if (found && found.ctimeMs === entry.verifiedCtimeMs) return;
    if (found && (await hashOf(path, signal)) === blob.hash) await utimes(path, new Date(), new Date());
    else await download(blob, path, fetchPart, signal);
    entry.verifiedCtimeMs = (await stat(path)).ctimeMs;
  }
}

async function download({ hash, bytes }: Blob, path: string, fetchPart: FetchPart, signal: AbortSignal): Promise<void> {
  const draft = `${path}.part`;
  // One blob can be a script in one task and data in another, so all may be executed.
  await appendFile(draft, '', { mode: 0o755 });
  const wholeParts = Math.floor((await stat(draft)).size / blobPartBytes);
  await truncate(draft, wholeParts * blobPartBytes);
  for (let number = wholeParts; number * blobPartBytes < bytes; number++) {
    signal.throwIfAborted();
    await appendFile(draft, await fetchPart(hash, number, signal));
  }
  if ((await hashOf(draft, signal)) === hash) return renameWhenFree(draft, path);
  await rm(draft);
  throw new GridError("The task's code or one of its files arrived damaged: its hash does not match.");
}

async function hashOf(path: string, signal: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  for await (const bytes of createReadStream(path, { signal, highWaterMark: blobPartBytes }))
    hash.update(bytes as Buffer);
  return hash.digest('hex');
}
