// The npm packages that travel beside a bundle, as the author has them installed.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { hashFile } from '@idlegrid/folders/stamps';
import { cannotRead } from '@idlegrid/records/file-errors';
import { filesOf, type Installed } from './installed.ts';
import { layOut, type Layout } from './layout.ts';

export interface Packages {
  /** Such as "sharp, sql.js". */
  title: string;
  /** Those that the bundle imports. */
  roots: Installed[];
  layout: Layout;
  /** Of every file, so that a patched package is another one. */
  digest: string;
  /** None of them is, or could be, made for one platform. */
  isPortable: boolean;
}

/** `implied` are imported by the others, which need not have declared them. */
export async function describePackages(roots: Installed[], implied: Installed[]): Promise<Packages> {
  const layout = layOut([...roots, ...implied]);
  const names = [...new Set(roots.map(({ name }) => name))];
  const title = names.slice(0, 5).join(', ') + (names.length > 5 ? ' and others' : '');
  return { title, roots, layout, ...(await examine(layout)) };
}

/** A build is kept under the digest, so it must not be made of files that an update has changed since. */
export async function refuseChanged({ title, layout, digest }: Packages): Promise<void> {
  if ((await examine(layout)).digest === digest) return;
  throw new GridError(`The files of ${title} changed after the task was loaded. Start again, once npm has finished.`);
}

async function examine(layout: Layout): Promise<Pick<Packages, 'digest' | 'isPortable'>> {
  const digest = createHash('sha256');
  let isPortable = true;
  for (const [place, { folder, manifest }] of layout) {
    const { os, cpu, scripts } = manifest;
    if (os || cpu || scripts?.install || scripts?.postinstall || existsSync(join(folder, 'binding.gyp')))
      isPortable = false;
    for (const { path, bytes } of filesOf(folder)) {
      const { hash } = await hashFile('read', join(folder, path), bytes).catch(cannotRead(join(folder, path)));
      digest.update(`${place}/${path}\0${hash}`);
      if (path.endsWith('.node')) isPortable = false;
    }
  }
  return { digest: digest.digest('hex'), isPortable };
}
