// Builds the package whenever npm installs or packs a checkout. It is JavaScript because it may start on Node 20.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { pinnedNode } from '../bin/pinned-node.js';

// Standard output is left to npm, whose callers read the name of a tarball from it.
const run = (node, ...args) => execFileSync(node, args, { stdio: ['ignore', 2, 2] });

// A global install from git comes here with no dependencies installed.
if (!existsSync('node_modules/typescript')) {
  run(process.execPath, process.env.npm_execpath, 'ci', '--global=false', '--include=dev', '--ignore-scripts');
}
run(pinnedNode(), 'scripts/build.ts');
