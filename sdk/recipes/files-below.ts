import { readdir } from 'node:fs/promises';
import { join } from 'node:path';

/** The plain files, as paths from `root`. It follows no link, which Node's own recursive listing does in some versions. */
export async function filesBelow(root: string, folder = ''): Promise<string[]> {
  const files: string[][] = [];
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(await filesBelow(root, path));
    else if (entry.isFile()) files.push([path]);
  }
  return files.flat();
}
