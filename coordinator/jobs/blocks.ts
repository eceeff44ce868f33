import { limits, pack, type StoredFile } from '@idlegrid/protocol';

/** Packed record lines. */
export interface Block {
  count: number;
  data: Buffer;
  /** In the layout `files`: each record's file, unless it could not be read. They are held in the folder of files. */
  files?: (StoredFile | undefined)[];
}

/** Gathers JSON values into blocks of record lines, numbered from 1. */
export class BlockBuilder {
  #lines: string[] = [];
  #length = 0;
  #records = 0;
  readonly #mostRecords: number;

  constructor(mostRecords: number = limits.blockRecords) {
    this.#mostRecords = mostRecords;
  }

  /** Gives back a block where the value did not fit in it. */
  add(value: string): Block | undefined {
    // A character takes up to three bytes.
    const full = this.#length + value.length > limits.blockTargetBytes / 3 || this.#lines.length === this.#mostRecords;
    const block = full ? this.flush() : undefined;
    this.#lines.push(`[${++this.#records},${value}]\n`);
    this.#length += value.length + 16;
    return block;
  }

  flush(): Block | undefined {
    const lines = this.#lines;
    [this.#lines, this.#length] = [[], 0];
    return lines.length === 0 ? undefined : { count: lines.length, data: pack(lines.join('')) };
  }
}
