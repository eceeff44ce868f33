// On another system, micromamba lays out an environment for Windows partly in that system's way. This puts it right.
import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

interface PackageRecord {
  paths_data?: { paths?: { _path: string; path_type?: string }[] };
}

export async function arrangeForWindows(prefix: string): Promise<void> {
  if (process.platform === 'win32') return;
  for (const name of await readdir(join(prefix, 'lib')).catch(() => [])) {
    if (!/^python\d\.\d+t?$/.test(name)) continue;
    await merge(join(prefix, 'lib', name), join(prefix, 'Lib'));
  }
  await replaceLaunchers(prefix);
  await foldCase(prefix);
}

/** A pure-Python package's commands are shell scripts here, so each gets a batch file that hands it to Python. */
async function replaceLaunchers(prefix: string): Promise<void> {
  const records = join(prefix, 'conda-meta');
  for (const record of (await readdir(records)).filter((name) => name.endsWith('.json'))) {
    const { paths_data: data } = JSON.parse(await readFile(join(records, record), 'utf8')) as PackageRecord;
    for (const { _path: path } of data?.paths?.filter((each) => each.path_type === 'unix_python_entry_point') ?? []) {
      const name = basename(path);
      await merge(join(prefix, path), join(prefix, 'Scripts', `${name}-script.py`));
      await writeFile(join(prefix, 'Scripts', `${name}.bat`), `@"%~dp0..\\python.exe" "%~dp0${name}-script.py" %*\r\n`);
    }
  }
}

/** Names that differ only in case, such as R's `lib` and Python's `Lib`, are one on Windows. */
async function foldCase(folder: string): Promise<void> {
  const spellings = new Map<string, string>();
  for (const name of (await readdir(folder)).sort()) {
    const first = spellings.get(name.toUpperCase());
    if (first) await merge(join(folder, name), join(folder, first));
    else spellings.set(name.toUpperCase(), name);
  }
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await foldCase(join(folder, entry.name));
}

async function merge(from: string, to: string): Promise<void> {
  await mkdir(dirname(to), { recursive: true });
  if (!existsSync(to) || !(await lstat(from)).isDirectory()) return rename(from, to);
  for (const name of await readdir(from)) await merge(join(from, name), join(to, name));
  await rm(from, { recursive: true });
}
