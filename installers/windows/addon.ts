import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { GridError } from '@idlegrid/basics';
import lockfile from '../../package-lock.json' with { type: 'json' };

const run = promisify(execFile);
const name = '@koromix/koffi-win32-x64';
const inPackage = 'win32_x64/koffi.node';

/** Puts koffi's Windows addon in a folder, and gives its path. npm installs only the one that fits this machine. */
export async function fetchAddon(dir: string): Promise<string> {
  const addon = join(dir, 'koffi.node');
  const installed = join(import.meta.dirname, '../../node_modules', name, inPackage);
  if (existsSync(installed)) return copyFile(installed, addon).then(() => addon);

  const { version, integrity } = lockfile.packages[`node_modules/${name}`];
  const { stdout } = await run('npm', ['pack', '--prefer-offline', '--silent', `${name}@${version}`], { cwd: dir });
  const archive = join(dir, stdout.trim());
  if (
    `sha512-${createHash('sha512')
      .update(await readFile(archive))
      .digest('base64')}` !== integrity
  ) {
    throw new GridError(`The registry's ${name} is not the one in package-lock.json. Check which registry npm uses.`);
  }
  await run('tar', ['-xzf', archive, '--strip-components=2', `package/${inPackage}`], { cwd: dir });
  await rm(archive);
  return addon;
}
