import { mkdir, mkdtempDisposable, stat, writeFile, chmod } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runTool } from '../tool.ts';
import { description, layOut, packageName, type PackageOrder, readScript, summary } from './contents.ts';

const architectures = { 'linux-x64': 'amd64', 'linux-arm64': 'arm64' };
const depends =
  'acl, bubblewrap (>= 0.4), dbus, libatomic1, libc6 (>= 2.28), libpam-systemd, libstdc++6, passwd, polkitd | policykit-1, systemd';
/** Only Debian's family kept polkit 0.105: up to Debian 11, Ubuntu 22.04 and Mint 21. */
const oldPolkitRule = {
  [`var/lib/polkit-1/localauthority/10-vendor.d/${packageName}.pkla`]: join(import.meta.dirname, `${packageName}.pkla`),
};

/** Returns the path of the package. */
export async function buildDeb({ executable, target, version, outDir }: PackageOrder): Promise<string> {
  await using work = await mkdtempDisposable(join(tmpdir(), 'idlegrid-deb-'));
  const root = join(work.path, 'root');
  const files = await layOut(root, executable, oldPolkitRule);
  const control = [
    `Package: ${packageName}`,
    `Version: ${version}`,
    `Architecture: ${architectures[target]}`,
    'Maintainer: Idlegrid',
    `Installed-Size: ${Math.ceil((await stat(executable)).size / 1024)}`,
    `Depends: ${depends}`,
    'Section: admin',
    'Priority: optional',
    `Description: ${summary}`,
    ...description.map((line) => ` ${line}`),
  ];
  const scripts = {
    postinst: `[ "$1" = configure ] || exit 0\n[ -n "$2" ] || first_install=yes\n${await readScript('after-install')}`,
    prerm: `[ "$1" = remove ] || exit 0\n${await readScript('before-remove')}`,
    postrm: `if [ "$1" = purge ]; then\n${await readScript('purge')}fi\n${await readScript('after-remove')}`,
  };

  const debian = join(root, 'DEBIAN');
  await mkdir(debian);
  await chmod(debian, 0o755);
  await writeFile(join(debian, 'control'), `${control.join('\n')}\n`);
  await writeFile(join(debian, 'conffiles'), `${files.filter((path) => path.startsWith('/etc/')).join('\n')}\n`);
  for (const [name, script] of Object.entries(scripts)) {
    await writeFile(join(debian, name), `#!/bin/sh\nset -e\n${script}`);
    await chmod(join(debian, name), 0o755);
  }
  const outFile = join(outDir, `${packageName}_${version}_${architectures[target]}.deb`);
  // Debian 11's dpkg cannot read zstd, and xz takes a minute.
  await runTool('dpkg-deb', 'dpkg', ['--root-owner-group', '-Zgzip', '-z6', '--build', root, outFile]);
  return outFile;
}
