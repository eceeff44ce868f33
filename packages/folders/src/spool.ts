import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { explainFileError } from '@idlegrid/records/file-errors';

/** Keeps values in a temporary file, which has no name, so that not even a kill leaves it behind. */
export class Spool<Value> {
  readonly #lengths: number[] = [];
  #file: number | undefined;

  add(value: Value): void {
    const bytes = Buffer.from(JSON.stringify(value));
    try {
      writeFileSync((this.#file ??= openNameless()), bytes);
    } catch (error) {
      throw explainFileError(error, 'write', `the list of records in ${tmpdir()}`);
    }
    this.#lengths.push(bytes.length);
  }

  *values(): Generator<Value> {
    let position = 0;
    for (const length of this.#lengths) {
      const bytes = Buffer.allocUnsafe(length);
      position += readSync(this.#file!, bytes, 0, length, position);
      yield JSON.parse(bytes.toString()) as Value;
    }
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}

function openNameless(): number {
  const path = join(tmpdir(), `idlegrid-${randomUUID()}.tmp`);
  const file = openSync(path, 'wx+', 0o600);
  rmSync(path);
  return file;
}
