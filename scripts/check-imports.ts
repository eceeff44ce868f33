// Checks that each folder imports only what docs/architecture.md allows. The linter checks for cycles.
import { existsSync, globSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const packages = ['packages/'];
const [basics, protocol] = ['packages/basics/', 'packages/protocol/'];
const forDecisions = [basics, protocol, 'packages/policy/'];

const forCoordinator = [...forDecisions, 'packages/windows/', 'packages/databases/', 'coordinator/store/'];
const apiServices = ['coordinator/files/', 'coordinator/backup/', 'coordinator/background/chores'];

/** The coordinator's rooms, from the bottom up. Each may use those before it, by their index.ts alone. */
const rooms = ['fleet', 'jobs', 'work', 'blame', 'writer', 'views'];
const faces = (names: string[]): string[] => names.map((name) => `coordinator/${name}/index`);
const withRooms = (names: string[], ...others: string[]): string[] => [
  ...forCoordinator,
  'coordinator/common/',
  ...faces(names),
  ...others,
];

/** A file follows the first folder here that holds it, and may always import from that folder. */
const allowed: Record<string, string[]> = {
  [basics]: [],
  'packages/installation/': [basics],
  'packages/windows/': [basics],
  [protocol]: [basics],
  'packages/endpoint/': [basics, protocol],
  'packages/policy/': [basics, protocol],
  'packages/databases/': [basics],
  'packages/records/': [basics, protocol, 'packages/databases/'],
  'packages/folders/': [basics, protocol, 'packages/endpoint/', 'packages/records/'],
  'coordinator/store/': forCoordinator,
  ...Object.fromEntries(
    rooms.map((room, place) => [`coordinator/${room}/`, withRooms(room === 'jobs' ? [] : rooms.slice(0, place))]),
  ),
  'coordinator/common/': forCoordinator,
  'coordinator/backup/': [...forCoordinator, 'coordinator/files/'],
  'coordinator/files/': forCoordinator,
  'coordinator/background/': withRooms(['jobs', 'writer', 'views'], 'coordinator/files/'),
  'coordinator/api/': withRooms(['writer', 'views'], ...apiServices),
  'coordinator/': forCoordinator,
  'agent/core/': [...forDecisions, 'agent/platform/platform'],
  'agent/platform/': [...forDecisions, 'packages/windows/'],
  'agent/': [...forDecisions, 'packages/endpoint/'],
  'sdk/': packages,
  'dashboard/': [basics, protocol, ...['calendar', 'rules', 'week'].map((file) => `packages/policy/src/${file}`)],
  'cli/': [...packages, 'sdk/index', 'sdk/errands', 'coordinator/index'],
  'local/': [...packages, 'coordinator/index', 'agent/index'],
  'installers/': [basics, protocol, 'agent/platform/', 'package.json', 'package-lock.json'],
};

/** Nothing for a library. */
function targetOf(file: string, specifier: string): string | undefined {
  if (specifier.startsWith('.')) return posix.join(posix.dirname(file), specifier);
  const [, name, path = 'index'] = /^@idlegrid\/([^/]+)(?:\/(.+))?$/.exec(specifier) ?? [];
  return name && (existsSync(`packages/${name}`) ? `packages/${name}/src/${path}` : `${name}/${path}`);
}

const sources = globSync('{packages,coordinator,agent,sdk,cli,dashboard,local,installers}/**/*.{ts,tsx}', {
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
