import { dirname } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { pathKeyOf } from '@idlegrid/protocol';
import { isGlob, Pattern } from '../input/pattern.ts';
import { pathBelow, realPlaceOf } from '../places.ts';

/** Knows where a job's inputs are, so that no output replaces one, or becomes one in the next run. Case is set aside. */
export class InputGuard {
  readonly #patterns: { pattern: Pattern; start: string }[] = [];
  readonly #files = new Set<string>();
  /** All the folders that hold an input, at any depth. */
  readonly #folders = new Set<string>();

  addPattern(pattern: Pattern): void {
    const start = pathKeyOf(pattern.start);
    this.#patterns.push({ pattern, start });
    this.#addFolder(start);
  }

  /** A file of records, or a glob for such files. */
  addInput(text: string): void {
    if (isGlob(text)) this.addPattern(new Pattern(text));
    else this.addFile(text);
  }

  /** Gives the place that the path leads to. */
  addFile(path: string): string {
    const place = realPlaceOf(path);
    this.#files.add(pathKeyOf(place));
    this.#addFolder(dirname(pathKeyOf(place)));
    return place;
  }

  addAll(other: InputGuard): void {
    this.#patterns.push(...other.#patterns);
    for (const file of other.#files) this.#files.add(file);
    for (const folder of other.#folders) this.#folders.add(folder);
  }

  /** For a file that holds all of a job's rows. */
  checkFile(path: string): void {
    if (path !== '-') this.check(realPlaceOf(path), false, () => path);
  }

  check(place: string, isFolder: boolean, shown: () => string): void {
    const key = pathKeyOf(place);
    if (this.#files.has(key) || (isFolder && this.#folders.has(key))) throw replacesInput(shown());
    for (const { pattern, start } of this.#patterns) {
      const path = pathBelow(start, key);
      if (path === undefined || !(isFolder ? pattern.caseless.enters(path) : pattern.caseless.takes(path))) continue;
      throw new GridError(
        `The output ${shown()} would lie among the inputs, ${pattern.text}: it would replace one, or become one. ` +
          'Put the outputs in another folder.',
      );
    }
  }

  #addFolder(folder: string): void {
    for (; !this.#folders.has(folder); folder = dirname(folder)) this.#folders.add(folder);
  }
}

export function replacesInput(shown: string): GridError {
  return new GridError(`The output ${shown} would replace an input. Put the outputs in another folder.`);
}
