import { filePartBytes, filesPerRequest, type StoredPart } from '@idlegrid/protocol';
import { bindFolder, claimFor, pathOf, type FolderPlace } from '../files/ownership.ts';
import { sections, Shelf } from '../files/shelf.ts';
import type { Db } from '../store/tables.ts';

/** Puts a backup's files into a new folder. They are removed again, unless the restore says to keep them. */
export class RestoredFiles implements AsyncDisposable {
  readonly #place: FolderPlace;
  readonly #shelf: Shelf;
  /** Set once the folder has been claimed. */
  #folderId: string | undefined;
  #waiting: StoredPart[] = [];
  #waitingBytes = 0;
  #isKept = false;

  constructor(place: FolderPlace) {
    this.#place = place;
    this.#shelf = new Shelf(pathOf(place));
  }

  async add(part: StoredPart): Promise<void> {
    this.#folderId ??= await claimFor(this.#place);
    this.#waiting.push(part);
    this.#waitingBytes += part.data.length;
    if (this.#waiting.length === filesPerRequest || this.#waitingBytes >= filePartBytes) await this.#write();
  }

  async finish(transaction: Db): Promise<void> {
    if (this.#folderId === undefined) return;
    await this.#write();
    await bindFolder(transaction, this.#folderId);
  }

  keep(): void {
    this.#isKept = true;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#folderId === undefined || this.#isKept) return;
    for (const section of sections) {
      const names = await this.#shelf.list(section);
      if (section === 'partial') for (const name of names) await this.#shelf.removePartial(name);
      else await this.#shelf.remove(names, async () => names);
    }
  }

  async #write(): Promise<void> {
    await this.#shelf.put('restore', this.#waiting);
    [this.#waiting, this.#waitingBytes] = [[], 0];
  }
}
