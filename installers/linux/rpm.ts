import { mkdtempDisposable, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { runTool } from '../tool.ts';
import { description, layOut, packageName, type PackageOrder, readScript, summary } from './contents.ts';

const architectures = { 'linux-x64': 'x86_64', 'linux-arm64': 'aarch64' };
/** Libraries and programs are named by file, because Fedora and openSUSE package them under different names. */
const requires =
  'acl, bubblewrap >= 0.4, polkit, systemd, util-linux, libatomic.so.1()(64bit), libstdc++.so.6()(64bit)';

/**
 * Returns the path of the package. rpm has no purge, so erasing it removes the PC's identity too.
 * `key` names the GnuPG key that signs it.
 */
export async function buildRpm(
  { executable, target, version, outDir }: PackageOrder,
  key = process.env.IDLEGRID_RPM_KEY,
): Promise<string> {
  await using work = await mkdtempDisposable(join(tmpdir(), 'idlegrid-rpm-'));
  const root = join(work.path, 'root');
  const files = await layOut(root, executable);
  // A scriptlet's argument is the number of versions that will be installed afterwards.
  const spec = `Name: ${packageName}
Version: ${version}
Release: 1
Summary: ${summary}
License: MIT
AutoReqProv: no
Requires: ${requires}
Requires(post): systemd, coreutils
Requires(preun): findutils
Requires(postun): (shadow-utils or shadow)

%description
${description.join('\n')}

%install
cp -a '${root}/.' '%{buildroot}'

%post
[ "$1" != 1 ] || first_install=yes
${await readScript('after-install')}
%preun
[ "$1" = 0 ] || exit 0
${await readScript('before-remove')}
%postun
[ "$1" = 0 ] || exit 0
${await readScript('purge')}${await readScript('after-remove')}
%files
%defattr(-,root,root)
${['lib', 'share', 'share/doc'].map((parent) => `%dir /usr/${parent}/${packageName}`).join('\n')}
${files.map((path) => (path.startsWith('/etc/') ? `%config(noreplace) ${path}` : path)).join('\n')}
`;
  const specFile = join(work.path, `${packageName}.spec`);
  await writeFile(specFile, spec);

  const fileName = `${packageName}-${version}-1.${architectures[target]}.rpm`;
  const macros = {
    _topdir: work.path,
    _rpmdir: resolve(outDir),
    _build_name_fmt: fileName,
    _binary_payload: 'w6.zstdio',
    _build_id_links: 'none',
    _buildhost: 'localhost',
    // Stripping the executable would break it.
    __os_install_post: '%{nil}',
    debug_package: '%{nil}',
  };
  const defines = Object.entries(macros).flatMap(([name, value]) => ['--define', `${name} ${value}`]);
  await runTool('rpmbuild', 'rpm', ['-bb', '--target', `${architectures[target]}-linux`, ...defines, specFile]);
  const outFile = join(outDir, fileName);
  if (key) await sign(outFile, key);
  return outFile;
}

async function sign(file: string, key: string): Promise<void> {
  // Debian's rpm looks for a gpg2, which Debian does not install.
  await runTool('rpmsign', 'rpm', [
    '--define',
    '__gpg /usr/bin/gpg',
    '--define',
    `_gpg_name ${key}`,
    '--addsign',
    file,
  ]).catch(async (error: Error) => {
    await rm(file);
    throw new GridError(`IDLEGRID_RPM_KEY must name one of the keys in "gpg --list-secret-keys". ${error.message}`);
  });
}
