import { fileURLToPath } from 'node:url';
import type { Runtime } from './platform/platform.ts';

/** The runner as a bundle on this Node. Every bundle stands in dist/, which like agent/ is at the package's root. */
export function scriptRuntime(): Runtime {
  const script = fileURLToPath(new URL('../dist/runner.js', import.meta.url));
  return { executable: process.execPath, files: [script], args: (nodeOptions) => [...nodeOptions, script] };
}
