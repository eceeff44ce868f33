// Node imports a .wasm file as a module, whose own imports are other modules. esbuild does not know that.
import { readFile } from 'node:fs/promises';
import type { Plugin } from 'esbuild';

declare const WebAssembly: {
  compile(bytes: Buffer): Promise<object>;
  Module: { imports(module: object): { module: string }[] };
};

/** For the search alone, such a file is a script with the same imports. They may be absent, as under `import source`. */
export const followWasmImports: Plugin = {
  name: 'wasm',
  setup(build) {
    build.onLoad({ filter: /\.wasm$/, namespace: 'file' }, async ({ path }) => {
      const imports = WebAssembly.Module.imports(await WebAssembly.compile(await readFile(path)));
      const lines = [...new Set(imports.map(({ module }) => `import(${JSON.stringify(module)}).catch(() => {});`))];
      return { contents: `module.exports = {};\n${lines.join('\n')}`, loader: 'js' };
    });
  },
};

/** esbuild refuses to follow `import source`, so the search sees a plain import in its place. */
export function withoutSourcePhase(source: string): string {
  return source.replace(/\bimport(?:\s+source(?=\s+[\w$]+\s+from\b)|\.source(?=\())/g, 'import');
}
