// A folder, a glob or a file, as `--each` takes it.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { GridError } from '@idlegrid/basics';
import { explainFileError } from '@idlegrid/records/file-errors';
import { escape, Minimatch } from 'minimatch';
import { realPlaceOf } from '../places.ts';

const onWindows = process.platform === 'win32';
/** As in a plain shell: `*`, `**`, `?`, `[a-z]` and `{a,b}` are special, and nothing else is. */
const syntax = { noext: true, nonegate: true, nocomment: true, magicalBraces: true };

/** Tells which paths below a folder a glob takes. */
export class Glob {
  readonly #files: Minimatch;
  readonly #folders: Minimatch[];

  constructor(text: string, nocase: boolean) {
    this.#files = new Minimatch(text, { ...syntax, nocase });
    const beginnings = this.#files.globParts.flatMap((parts) =>
      parts.flatMap((part, place) =>
        part === '**' || place < parts.length - 1 ? parts.slice(0, place + 1).join('/') : [],
      ),
    );
    this.#folders = [...new Set(beginnings)].map((beginning) => new Minimatch(beginning, { ...syntax, nocase }));
  }

  takes(file: string): boolean {
    return this.#files.match(file);
  }

  /** Whether it could take a file somewhere in this folder. */
  enters(folder: string): boolean {
    return this.#folders.some((glob) => glob.match(folder));
  }
}

export class Pattern {
  /** As it was given. */
  readonly text: string;
  readonly kind: 'folder' | 'glob' | 'file';
  /** The folder below which its files' paths begin, with its links followed. */
  readonly start: string;
  readonly glob: Glob;
  /** The same without regard to case, since a share may have none. */
  readonly caseless: Glob;
  readonly #givenStart: string;

  constructor(text: string) {
    if (text === '') throw new GridError('The folder or glob is empty. For the working folder, write a dot.');
    const { kind, start, rest } = split(text);
    this.text = text;
    this.kind = kind;
    this.#givenStart = start;
    this.start = realPlaceOf(start);
    this.glob = new Glob(rest, onWindows);
    this.caseless = new Glob(rest, true);
  }

  /** One of its paths as the user would write it. */
  shown(path: string): string {
    return join(this.#givenStart, path);
  }
}

/** The question mark in Windows' prefix for long paths is no wildcard. */
export function isGlob(text: string): boolean {
  return !text.startsWith('\\\\?\\') && firstWildcard(partsOf(text)) !== -1;
}

function partsOf(text: string): string[] {
  return text.split(onWindows ? /[/\\]/ : '/');
}

/** A name that exists stands for itself, so a folder called "photos [2024]" needs no escapes. */
function firstWildcard(parts: string[]): number {
  return parts.findIndex(
    (part, place) =>
      (/\{[^}]*$/.test(part) || new Minimatch(part, syntax).hasMagic()) &&
      !existsSync(parts.slice(0, place + 1).join('/')),
  );
}

function split(text: string): { kind: Pattern['kind']; start: string; rest: string } {
  const parts = partsOf(text);
  const fixed = firstWildcard(parts);
  if (fixed !== -1) {
    if (parts.includes('..', fixed))
      throw new GridError(`${text} has ".." after a wildcard. Write the glob without it.`);
    const rest = parts.slice(fixed).filter((part) => part !== '.');
    return { kind: 'glob', start: fixed === 0 ? '.' : `${parts.slice(0, fixed).join('/')}/`, rest: rest.join('/') };
  }
  try {
    if (statSync(text).isDirectory()) return { kind: 'folder', start: text, rest: '**' };
  } catch (error) {
    throw explainFileError(error, 'read', text);
  }
  return { kind: 'file', start: dirname(text), rest: escape(basename(text), syntax) };
}
