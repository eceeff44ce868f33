// Unpacks Debian 13's x86-64 Wine into a folder, installing nothing. Debian 12's Wine is too old for Node 26.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);
const home = process.env.IDLEGRID_WINE_DIR ?? join(tmpdir(), 'idlegrid-wine-10');
const downloads = join(home, 'downloads');
const doneMark = join(home, 'unpacked');

export const wineRoot = join(home, 'root');
/** There is none on an x86-64 host. */
export const emulator = join(home, 'qemu/usr/bin/qemu-x86_64');

export async function unpackWine() {
  if (existsSync(doneMark)) return;
  for (const folder of [
    'usr/bin',
    'usr/sbin',
    'usr/lib',
    'usr/lib64',
    'etc',
    'dev',
    'proc',
    'sys',
    'tmp',
    'host',
    'binfmt',
  ]) {
    await mkdir(join(wineRoot, folder), { recursive: true });
  }
  for (const name of ['bin', 'sbin', 'lib', 'lib64']) {
    await rm(join(wineRoot, name), { force: true });
    await symlink(`usr/${name}`, join(wineRoot, name));
  }
  const unpackEmulator = async () => {
    // Debian 12's qemu is not steady enough for Wine.
    const hostArch = (await run('dpkg', ['--print-architecture'])).stdout.trim();
    if (hostArch !== 'amd64')
      await unpack(hostArch, ['download', 'qemu-user'], join(home, 'qemu'), './usr/bin/qemu-x86_64');
  };
  // libc-bin has the locale without which Wine takes only ASCII file names.
  const wine = ['install', '--yes', '--download-only', '--no-install-recommends', 'wine64', 'libc-bin'];
  await Promise.all([unpack('amd64', wine, wineRoot), unpackEmulator()]);
  for (const name of ['passwd', 'group', 'hosts']) await copyFile(`/etc/${name}`, join(wineRoot, 'etc', name));

  // What the package's own script would do: Wine loads zlib only with its mark in the DOS stub.
  const zlib = await readFile(join(wineRoot, 'usr/x86_64-w64-mingw32/lib/zlib1.dll'));
  zlib.fill(0, 64, 96).write('Wine builtin DLL', 64);
  await writeFile(join(wineRoot, 'usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll'), zlib);
  await rm(downloads, { recursive: true });
  await writeFile(doneMark, '');
}

/** Has apt fetch from the host's Debian mirror, with a state of its own in which nothing is installed. */
async function unpack(arch, request, into, ...members) {
  const state = join(downloads, arch);
  const archives = join(state, 'archives');
  for (const folder of [into, join(archives, 'partial'), join(state, 'lists/partial')])
    await mkdir(folder, { recursive: true });
  const { stdout: mirrors } = await run('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  const mirror = mirrors.split('\n').find((uri) => uri.endsWith('/debian/'));
  if (!mirror) throw new Error('These tests fetch Wine from a Debian mirror, and apt knows none here.');
  const keyring = '/usr/share/keyrings/debian-archive-keyring.gpg';
  await writeFile(join(state, 'sources.list'), `deb [signed-by=${keyring}] ${mirror} trixie main\n`);
  await writeFile(join(state, 'status'), '');
  const settings = Object.entries({
    'APT::Architecture': arch,
    'APT::Architectures': arch,
    'Acquire::Retries': 3,
    'Dir::Cache': state,
    'Dir::State': state,
    'Dir::State::status': join(state, 'status'),
    'Dir::Etc::sourcelist': join(state, 'sources.list'),
    'Dir::Etc::sourceparts': '-',
  }).flatMap(([name, value]) => ['-o', `${name}=${value}`]);
  for (const words of [['update'], request]) await run('apt-get', ['-qq', ...settings, ...words], { cwd: archives });

  const extract =
    'deb=$1 into=$2; shift 2; dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$into" "$@"';
  for (const deb of (await readdir(archives)).filter((name) => name.endsWith('.deb'))) {
    await run('bash', ['-o', 'pipefail', '-c', extract, 'unpack', join(archives, deb), into, ...members]);
  }
}
