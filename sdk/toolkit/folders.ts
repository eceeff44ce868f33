// The folders that an author gives as toolkits. Each one's archive is kept, and serves until the folder changes.
import { readdir, readFile, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { formatSize, GridError, sha256 } from '@idlegrid/basics';
import { isWindows, platformOf, platforms, ToolkitBuild, toolkitPlaceholder } from '@idlegrid/protocol';
import type { PlatformName } from '@idlegrid/protocol';
import { pathOf } from '../paths.ts';
import type { ToolkitFolders } from '../workflow.ts';
import { packListing, programsIn, type PackedBuild, type PackOptions } from './archive.ts';
import type { PackedToolkit } from './description.ts';
import { listFolder, type Listing } from './listing.ts';
import { openUserCache } from './user-cache.ts';

const keptUnusedMs = 30 * 86_400_000;
/** Another run may still be sending a folder's earlier archive. */
const keptOutdatedMs = 3_600_000;
const noteworthyBytes = 20 * 2 ** 20;
/** Submits that run side by side share one packing. */
const underWay = new Map<string, Promise<PackedBuild>>();

export async function packFolders(given: ToolkitFolders[], options: PackOptions): Promise<PackedToolkit[]> {
  if (!Array.isArray(given)) throw new GridError("The toolkits setting is a list, as in { toolkits: ['./tools'] }.");
  const toolkits: PackedToolkit[] = [];
  for (const [place, folders] of given.entries()) {
    const name = place === 0 ? 'toolkit' : `toolkit-${place + 1}`;
    const env = { [`IDLEGRID_${name.toUpperCase().replace('-', '_')}`]: toolkitPlaceholder };
    const builds: PackedToolkit['builds'] = {};
    for (const [platform, folder] of byPlatform(folders))
      builds[platform] = { ...(await keptBuild(folder, platform, options)), env };
    toolkits.push({ name, builds });
  }
  return toolkits;
}

export function foldersOf(toolkits: ToolkitFolders[]): string[] {
  return [...new Set(toolkits.flatMap(byPlatform).map(([, folder]) => folder))];
}

function byPlatform(folders: ToolkitFolders): [PlatformName, string][] {
  const choices = platforms.join(', ');
  if (typeof folders === 'string' || folders instanceof URL) {
    const own = platformOf({ os: process.platform, arch: process.arch });
    if (own) return [[own, pathOf(folders)]];
    throw new GridError(
      `No PC is of this machine's kind, so say which platform ${pathOf(folders)} is for: ${choices}.`,
    );
  }
  const unknown = Object.keys(folders).find((name) => !platforms.includes(name as PlatformName));
  if (unknown !== undefined) throw new GridError(`"${unknown}" is not a platform. They are ${choices}.`);
  return platforms.flatMap((platform) =>
    folders[platform] === undefined ? [] : [[platform, pathOf(folders[platform])]],
  );
}

async function keptBuild(
  folder: string,
  platform: PlatformName,
  { signal, onNote }: PackOptions,
): Promise<PackedBuild> {
  const listing = await listFolder(folder, platform, signal);
  const dir = await openUserCache('packed');
  const family = sha256(`${platform} ${listing.root}`).slice(0, 16);
  const stem = join(dir, `${family}-${versionOf(listing)}`);
  const [archive, note] = [`${stem}.tgz`, `${stem}.json`];

  async function pack(): Promise<PackedBuild> {
    if (listing.roomBytes > noteworthyBytes) onNote?.(`Packing ${folder} (${formatSize(listing.roomBytes)}).`);
    await sweep(dir, family);
    const usual = isWindows(platform) ? ['.', 'bin', 'Library/bin', 'Scripts'] : ['bin', 'usr/bin', '.'];
    const path = usual.filter((each) => programsIn(listing, platform, [each]).length > 0);
    const build = await packListing(listing, archive, platform, { path, env: {} });
    await writeFile(note, JSON.stringify(build)).catch(() => {}); // Without it, the folder is packed again.
    return build;
  }

  const build = underWay.get(stem) ?? recall(archive, note).catch(pack);
  underWay.set(stem, build);
  return build.finally(() => underWay.delete(stem));
}

/** It changes with anything in the folder. */
function versionOf({ entries }: Listing): string {
  const lines = entries.map((entry) => {
    const detail = entry.type === 'file' ? entry.stamp.text : entry.type === 'symlink' ? entry.linkname : '';
    return `${entry.name}\0${entry.type}\0${detail}\0`;
  });
  return sha256(lines.join('')).slice(0, 32);
}

/** Rejects where it has not been kept whole. */
async function recall(archive: string, note: string): Promise<PackedBuild> {
  const build = ToolkitBuild.parse(JSON.parse(await readFile(note, 'utf8')));
  const now = new Date();
  await Promise.all([archive, note].map((path) => utimes(path, now, now)));
  if ((await stat(archive)).size !== build.bytes) throw new RangeError('the archive is cut short');
  return { ...build, archive };
}

async function sweep(dir: string, family: string): Promise<void> {
  for (const name of await readdir(dir).catch(() => [])) {
    const usedAtMs = (await stat(join(dir, name)).catch(() => undefined))?.mtimeMs ?? Infinity;
    if (Date.now() - usedAtMs > (name.startsWith(family) ? keptOutdatedMs : keptUnusedMs))
      await rm(join(dir, name), { force: true }).catch(() => {});
  }
}
