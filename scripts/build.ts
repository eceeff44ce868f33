// Bundles each entry point into dist/. Node strips no types inside node_modules, and a bundle starts faster.
import { rmSync } from 'node:fs';
import { build, type BuildOptions, type Plugin } from 'esbuild';
import { buildDashboard } from '../dashboard/build.ts';

const common: BuildOptions = {
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: ['better-sqlite3', 'esbuild', 'koffi', 'pg', 'mysql2'],
  logLevel: 'warning',
};

// Bundled CommonJS libraries call require() for Node's own modules.
const banner = {
  js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
};

// Importing one of Node's modules loads all that it exports lazily: node:http, for one, brings in the whole of fetch.
const requireBuiltins: Plugin = {
  name: 'require-builtins',
  setup(builder) {
    builder.onResolve({ filter: /^(node:|http$)/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};
const program: BuildOptions = { ...common, banner, plugins: [requireBuiltins] };

rmSync('dist', { recursive: true, force: true });
await Promise.all([
  // Split, so that a command loads only what it uses. Chunks lie beside the entries, which find each other by URL.
  build({
    ...program,
    splitting: true,
    entryPoints: { cli: 'cli/main.ts', index: 'sdk/index.ts', agent: 'agent/main.ts' },
  }),
  // A local grid needs nearly all of the others' code at once, and would start slowly from their many small chunks.
  build({ ...program, splitting: true, entryPoints: { local: 'local/main.ts' } }),
  // The runner is alone in its sandbox, and task.js is bundled into tasks, so each is one whole file.
  build({ ...program, entryPoints: { runner: 'agent/runner/main.ts' } }),
  build({ ...common, entryPoints: { task: 'sdk/task.ts' } }),
  buildDashboard('dist/dashboard'),
]);
await import('./declare.ts');
