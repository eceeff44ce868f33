// Bundles each entry point into dist/. Node strips no types inside node_modules, and a bundle starts faster.
import { existsSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

const entryPoints = {
  cli: 'packages/cli/src/main.ts',
  agent: 'agent/main.ts',
  runner: 'agent/runner/main.ts',
  local: 'packages/local/src/main.ts',
  index: 'packages/sdk/src/index.ts',
  task: 'packages/sdk/src/task.ts',
};

rmSync('dist', { recursive: true, force: true });
await build({
  entryPoints: Object.fromEntries(Object.entries(entryPoints).filter(([, path]) => existsSync(path))),
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: ['better-sqlite3', 'esbuild', 'koffi', 'pg', 'mysql2'],
  // Bundled CommonJS libraries call require() for Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  logLevel: 'warning',
});
