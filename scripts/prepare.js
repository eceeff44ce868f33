// Builds the package whenever npm installs or packs a checkout. It is JavaScript because it may start on Node 20.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readdirSync, realpathSync, renameSync, rmSync, unlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pinnedNode } from '../packages/installation/src/pinned-node.js';

// Standard output is left to npm, whose callers read the name of a tarball from it.
const run = (node, args, cwd) => execFileSync(node, args, { cwd, stdio: ['ignore', 2, 2] });
const npm = (args, cwd) =>
  run(process.execPath, [process.env.npm_execpath, ...args, '--global=false', '--prefix=.', '--ignore-scripts'], cwd);

/**
 * For "npm install -g GIT_URL", npm runs a second npm in a temporary clone, which wrongly inherits -g. That one
 * installs nothing here. It sets aside the folder that the first is filling, and puts a link to the clone in its place.
 * This puts the folder back, and gives its path.
 */
function undoStrayLink() {
  const {
    _PACOTE_NO_PREPARE_: inGitInstall,
    npm_config_global: global,
    npm_config_global_prefix: prefix,
  } = process.env;
  if (!inGitInstall || global !== 'true') return undefined;
  const home = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', 'idlegrid');
  const setAside = readdirSync(dirname(home)).find((name) => name.startsWith('.idlegrid-'));
  if (!setAside || realpathSync(home) !== realpathSync('.')) return undefined;
  unlinkSync(home);
  renameSync(join(dirname(home), setAside), home);
  return home;
}

const home = undoStrayLink();
if (home || !existsSync('node_modules/typescript')) npm(['ci', '--include=dev']);
run(pinnedNode(), ['scripts/build.ts']);
if (home) {
  // What the first npm unpacked while the link stood went astray.
  rmSync(join(home, 'node_modules'), { recursive: true, force: true, maxRetries: 10 });
  copyFileSync('package.json', join(home, 'package.json'));
  npm(['install', '--omit=dev', '--include=optional', '--no-package-lock'], home);
}
