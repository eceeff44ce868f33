import { readSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { formatCount, formatSize } from '@idlegrid/basics';
import { type Archive, tooLarge } from './archive.ts';
import { most } from './limits.ts';
import { TextGatherer, unescapeText, visit } from './xml.ts';

/** Texts past this many bytes are kept in a temporary file. */
const memoryBytes = 32 * 2 ** 20;

/** Excel saves each distinct text once, and cells refer to it by number. They are kept as JSON, outside the heap. */
export class SharedTexts {
  count = 0;
  /** Where each starts, and then where the last ends. */
  #offsets = new Uint32Array(1024);
  readonly #first: Buffer;
  /** Has those that end past `#first`, each at its offset. */
  #file: FileHandle | undefined;

  private constructor(bytes: number) {
    this.#first = Buffer.allocUnsafeSlow(bytes);
  }

  static async read(
    archive: Archive,
    part: string | undefined,
    openScratch: () => Promise<FileHandle>,
    bytesInMemory = memoryBytes,
  ): Promise<SharedTexts> {
    if (part === undefined) return new SharedTexts(0);
    const texts = new SharedTexts(Math.min(bytesInMemory, archive.sizeOf(part)));
    const gatherer = new TextGatherer(archive);
    let added: string[] = [];
    const pieces = visit(archive, part, most.largePartBytes, {
      open: (name) => gatherer.open(name),
      text: (text) => gatherer.add(text),
      close(name) {
        gatherer.close(name);
        if (name === 'si') added.push(JSON.stringify(unescapeText(gatherer.take())));
      },
    });
    for await (const _ of pieces) {
      const [bytes, start] = [Buffer.from(added.join('')), texts.#offsets[texts.count]!];
      if (texts.count + added.length > most.sharedTexts || start + bytes.length > most.largePartBytes) {
        const limit = `${formatCount(most.sharedTexts)} different texts, or over ${formatSize(most.largePartBytes)} of them`;
        throw tooLarge(archive.name, `it has over ${limit}`);
      }
      for (const json of added) texts.#note(Buffer.byteLength(json));
      added = [];
      if (start < texts.#first.length) bytes.copy(texts.#first, start);
      if (start + bytes.length <= texts.#first.length) continue;
      texts.#file ??= await openScratch();
      for (let done = 0; done < bytes.length;)
        done += (await texts.#file.write(bytes, done, bytes.length - done, start + done)).bytesWritten;
    }
    return texts;
  }

  json(index: number): string {
    const [start, end] = [this.#offsets[index]!, this.#offsets[index + 1]!];
    if (end <= this.#first.length) return this.#first.toString('utf8', start, end);
    const bytes = Buffer.allocUnsafe(end - start);
    readSync(this.#file!.fd, bytes, 0, bytes.length, start);
    return bytes.toString();
  }

  #note(bytes: number): void {
    if (this.count + 1 === this.#offsets.length) {
      const larger = new Uint32Array(2 * this.#offsets.length);
      larger.set(this.#offsets);
      this.#offsets = larger;
    }
    this.#offsets[this.count + 1] = this.#offsets[this.count++]! + bytes;
  }
}
