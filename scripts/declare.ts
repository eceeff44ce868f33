// Writes the package's type declarations into dist/types/.
import { execFileSync } from 'node:child_process';
import { copyFileSync, globSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, posix } from 'node:path';

execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--project', 'scripts/tsconfig.declare.json'], {
  stdio: 'inherit',
});

// The compiler passes over a declaration that was written by hand.
const byHand = 'packages/installation/src/pinned-node.d.ts';
copyFileSync(byHand, `dist/types/${byHand}`);

// Only the root package is installed, so the workspaces' names would not resolve there.
for (const path of globSync('dist/types/**/*.d.ts')) {
  const folder = dirname(path).replaceAll('\\', '/');
  const text = readFileSync(path, 'utf8').replace(
    /(?<=['"])@idlegrid\/(\w+)(?:\/([\w/-]+))?(?=['"])/g,
    (_, name: string, file = 'index') => posix.relative(folder, `dist/types/packages/${name}/src/${file}.ts`),
  );
  writeFileSync(path, text);
}
