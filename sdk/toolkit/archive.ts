// Packs a folder as a gzipped tar. The same contents give the same bytes, whoever owns them and whenever they were made.
import { createHash, type Hash } from 'node:crypto';
import { createReadStream, createWriteStream, readFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { formatCount, GridError, newId } from '@idlegrid/basics';
import { renameWhenFree } from '@idlegrid/basics/held-files';
import { settle } from '@idlegrid/folders/stamps';
import { contentsLine, isWindows, limits } from '@idlegrid/protocol';
import type { PlatformName, ToolkitBuild, ToolkitLayout } from '@idlegrid/protocol';
import { explainFileError } from '@idlegrid/records/file-errors';
import type { Pack } from 'tar-stream';
import type { Entry, Listing } from './listing.ts';

export interface PackOptions {
  signal?: AbortSignal;
  /** Hears of a step that takes a while. */
  onNote?: (note: string) => void;
}

/** A toolkit for one platform, with the path of its archive on this machine. It is plain JSON. */
export type PackedBuild = ToolkitBuild & { archive: string };

const undated = new Date(Date.UTC(2000, 0, 1));
const chunkBytes = 2 ** 20;
/** Higher levels take twice as long, to save a twentieth. */
const gzipLevel = 3;

/** Writes the archive whole or not at all. The folder is not needed afterwards. */
export async function packListing(
  listing: Listing,
  archive: string,
  platform: PlatformName,
  layout: ToolkitLayout,
  signal?: AbortSignal,
): Promise<PackedBuild> {
  const programs = programsIn(listing, platform, layout.path);
  await settle(listing.entries.map((entry) => (entry.type === 'file' ? entry.stamp : undefined)));
  const draft = `${archive}.${newId()}`;
  try {
    await mkdir(dirname(archive), { recursive: true, mode: 0o700 });
    const content = await writeArchive(listing, draft, signal);
    await renameWhenFree(draft, archive);
    return { ...layout, ...content, roomBytes: listing.roomBytes, programs, archive };
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw explainFileError(error, 'write', archive);
  }
}

/** The names of the programs in these folders of it. A link counts as one. */
export function programsIn({ root, entries }: Listing, platform: PlatformName, folders: string[]): string[] {
  const isProgram = (entry: Entry): boolean => {
    if (entry.type !== 'file') return entry.type === 'symlink';
    return isWindows(platform) ? /\.(com|exe|bat|cmd)$/i.test(entry.name) : (entry.mode & 0o100) !== 0;
  };
  const found = entries.filter((entry) => folders.includes(posix.dirname(entry.name)) && isProgram(entry));
  const names = new Set(found.map(({ name }) => posix.basename(name)));
  if (names.size <= limits.toolkitPrograms) return [...names];
  throw new GridError(
    `${root} has over ${formatCount(limits.toolkitPrograms)} programs for the PATH. Move some to another folder in it.`,
  );
}

async function writeArchive(
  listing: Listing,
  path: string,
  signal?: AbortSignal,
): Promise<Pick<ToolkitBuild, 'hash' | 'contentsHash' | 'bytes'>> {
  const tar = (await import('tar-stream')).default.pack();
  const [digest, contents] = [createHash('sha256'), createHash('sha256')];
  const file = createWriteStream(path, { mode: 0o600, flush: true });
  addEntries(tar, listing, contents).catch((error: Error) => tar.destroy(error));
  await pipeline(
    tar as AsyncIterable<Buffer>,
    createGzip({ level: gzipLevel, chunkSize: chunkBytes }),
    async function* (chunks: AsyncIterable<Buffer>) {
      for await (const chunk of chunks) {
        digest.update(chunk);
        yield chunk;
      }
    },
    file,
    { signal },
  );
  return { hash: digest.digest('hex'), contentsHash: contents.digest('hex'), bytes: file.bytesWritten };
}

async function addEntries(tar: Pack, { root, entries }: Listing, contents: Hash): Promise<void> {
  for (const entry of entries) {
    const path = join(root, entry.name);
    const header = { ...entry, mtime: (entry.type === 'file' && entry.mtime) || undated };
    const digest = createHash('sha256');
    await new Promise<void>((resolve, reject) => {
      const sink = tar.entry(header, (error) => (error ? reject(error) : resolve()));
      sink.on('error', () => {}); // The callback has it too.
      if (entry.type !== 'file') return;
      pipeline(contentsOf(path, entry.size, digest), sink as unknown as NodeJS.WritableStream).catch(reject);
    });
    const detail = entry.type === 'file' ? digest.digest('hex') : entry.type === 'symlink' ? entry.linkname : '';
    contents.update(contentsLine(entry.name, detail));
  }
  tar.finalize();
}

async function* contentsOf(path: string, size: number, digest: Hash): AsyncGenerator<Buffer> {
  let bytes = 0;
  try {
    const chunks = size <= chunkBytes ? [readFileSync(path)] : createReadStream(path, { highWaterMark: chunkBytes });
    for await (const chunk of chunks as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > size) break;
      digest.update(chunk);
      yield chunk;
    }
  } catch (error) {
    throw explainFileError(error, 'read', path);
  }
  if (bytes !== size)
    throw new GridError(`${path} changed while it was being packed. Try again once nothing writes to it.`);
}
