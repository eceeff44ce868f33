// Checks that each folder imports only what docs/architecture.md allows. The linter checks for cycles.
import { globSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const [protocol, policy, records] = ['packages/protocol/', 'packages/policy/', 'packages/records/'];

/** A file follows the first folder here that holds it, and may always import from that folder. */
const allowed: Record<string, string[]> = {
  [protocol]: [],
  [policy]: [protocol],
  [records]: [protocol],
  'packages/sdk/': [protocol, records, 'bin/', 'packages/local/src/messages'],
  'packages/cli/': [protocol, policy, records, 'packages/sdk/', 'coordinator/index'],
  'packages/local/': [protocol, 'coordinator/index', 'agent/index'],
  'packages/dashboard/': [protocol],
  'coordinator/store/': [protocol, policy],
  'coordinator/scheduler/': [protocol, policy, 'coordinator/store/'],
  'coordinator/': [protocol, policy],
  'agent/core/': [protocol, policy, 'agent/platform/platform'],
  'agent/platform/': [protocol, policy],
  'agent/': [protocol, policy],
  'installers/': [protocol, 'agent/platform/', 'package.json', 'package-lock.json'],
};

/** Nothing for a library. */
function targetOf(file: string, specifier: string): string | undefined {
  if (specifier.startsWith('.')) return posix.join(posix.dirname(file), specifier);
  const [, name, path = 'index'] = /^@idlegrid\/([^/]+)(?:\/(.+))?$/.exec(specifier) ?? [];
  return name && (name === 'agent' || name === 'coordinator' ? `${name}/${path}` : `packages/${name}/src/${path}`);
}

const sources = globSync('{packages,coordinator,agent,installers}/**/*.{ts,tsx}', {
  exclude: ['**/node_modules', '**/*.test.ts'],
});
for (const file of sources.map((path) => path.replaceAll('\\', '/'))) {
  const folder = Object.keys(allowed).find((each) => file.startsWith(each));
  const reachable = folder === undefined ? [] : [folder, ...allowed[folder]!];
  for (const [, specifier] of readFileSync(file, 'utf8').matchAll(/(?:from |import |import\()'([^']+)'/g)) {
    const target = targetOf(file, specifier!);
    if (target === undefined || reachable.some((each) => target.startsWith(each))) continue;
    console.error(`${file} may not import ${specifier}. See "The folders" in docs/architecture.md.`);
    process.exitCode = 1;
  }
}
