import { fileURLToPath } from 'node:url';

const root = new URL(import.meta.url.endsWith('.ts') ? '../../../' : '../', import.meta.url);

/** A file of the installed package, whether this code runs from its source or from a bundle in dist/. */
export function installedFile(path: string): string {
  return fileURLToPath(new URL(path, root));
}

/** The idlegrid command, with which a coordinator has files read and written. */
export function childCommand(node: string): string[] {
  return [node, installedFile('dist/cli.js')];
}
