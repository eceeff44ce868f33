// Names each record's output before work begins, and refuses the job where one could not be written.
import { GridError, messageOf } from '@idlegrid/basics';
import { fieldsOf, namesIn, outputPathOf, parseTemplate, type Layout, type Template } from '@idlegrid/protocol';
import type { Digest } from '../digests.ts';
import { pathBelow } from '../places.ts';
import type { Existing, OutputFolder } from './folder.ts';
import { replacesInput } from './input-guard.ts';
import { checkWritableName, keyOf, TakenNames, type Clash } from './names.ts';

export interface Planned {
  path: string;
  key: Digest;
  existing: Existing | undefined;
}

export class OutputPlan {
  readonly #template: Template;
  readonly #layout: Layout;
  readonly #folder: OutputFolder | undefined;
  readonly #nameOf: (line: number) => string;
  readonly #names = new TakenNames();

  /** Without a folder, only the names are checked. `nameOf` tells the user which record is meant. */
  constructor(template: string, layout: Layout, folder: OutputFolder | undefined, nameOf: (line: number) => string) {
    this.#template = parseTemplate(template);
    this.#layout = layout;
    this.#folder = folder;
    this.#nameOf = nameOf;
  }

  add(line: number, record: unknown): Planned {
    let path: string;
    try {
      path = outputPathOf(this.#template, fieldsOf(this.#layout, record));
      checkWritableName(path);
    } catch (error) {
      throw new GridError(`For ${this.#nameOf(line)}: ${messageOf(error)}`);
    }
    const key = keyOf(path);
    const clash = this.#names.take(path, key, line);
    if (clash) throw this.#explain(clash, line, path);
    return { path, key, existing: this.#folder?.inspect(path) };
  }

  /** For an input that comes to light after outputs were added, as the target of a link does. */
  refuseToReplace(place: string): void {
    const path = this.#folder && pathBelow(this.#folder.place, place);
    const output = path && this.#names.outputOver(path);
    if (output) throw replacesInput(this.#folder!.shown(output));
  }

  #explain({ record, isNested }: Clash, line: number, path: string): GridError {
    const both = `${this.#nameOf(record)} and ${this.#nameOf(line)}`;
    const shown = this.#folder?.shown(path) ?? path;
    if (isNested)
      return new GridError(`Of ${both}, one's output would lie inside the other's, at ${shown}. Name them apart.`);
    return new GridError(`Two records would have one output, ${shown} (case aside): ${both}. ${this.#remedy()}`);
  }

  #remedy(): string {
    if (this.#layout.format !== 'files') return 'Use placeholders that tell them apart.';
    if (!namesIn(this.#template).includes('path')) return 'Use placeholders that tell them apart, such as {path}.';
    return "Rename one or, to have their folders in {path}, take them with one glob, such as '{a,b}/**'.";
  }
}
