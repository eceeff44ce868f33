// Places on this machine, compared as whole paths.
import { sep } from 'node:path';

export { realPlaceOf } from '@idlegrid/basics/fence';

/** Unlike `join`, it does not tidy the path, which would take as long as examining the file. */
export function placeIn(folder: string, path: string): string {
  return withSeparator(folder) + (sep === '/' ? path : path.replaceAll('/', sep));
}

/** The path of a place below a folder, with forward slashes. Nothing where it lies elsewhere. */
export function pathBelow(folder: string, place: string): string | undefined {
  const start = withSeparator(folder);
  if (!place.startsWith(start)) return undefined;
  return sep === '/' ? place.slice(start.length) : place.slice(start.length).replaceAll(sep, '/');
}

/** The folders on the way to a path with forward slashes: `a` and `a/b` for `a/b/c`. */
export function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let end = path.indexOf('/'); end !== -1; end = path.indexOf('/', end + 1)) folders.push(path.slice(0, end));
  return folders;
}

function withSeparator(folder: string): string {
  return folder.endsWith(sep) ? folder : folder + sep;
}
