// What the admin has given each team, and how near each is to its limit on stored bytes.
// A survey of the database says what a team stores. Between two surveys, all that it adds is counted here.
import { formatSize } from '@idlegrid/basics';
import { defaultShare, Refusal, type StoredFile, type TeamTerms } from '@idlegrid/protocol';
import { LRUCache } from 'lru-cache';
import type { Batch } from '../common/batch.ts';
import { Events } from '../common/events.ts';
import { listTeams, saveTerms } from '../store/teams.ts';

const usualTerms: TeamTerms = { share: defaultShare, maxStoredBytes: null };
/** Uploads leave the rest of the limit free. Otherwise no result would have room, and no input would ever be let go. */
const uploadsFill = 0.9;
/** An upload that no job has named for this long was abandoned. */
const uploadCountsMs = 600_000;
const shortForMs = 60_000;

interface Stock {
  readonly maxBytes: number;
  surveyedBytes: number;
  addedBytes: number;
  /** The sizes of the uploads that no job has named yet. */
  readonly uploads: LRUCache<string, number>;
  refusedMs: number;
}

const bytesOf = ({ surveyedBytes, addedBytes }: Stock): number => surveyedBytes + addedBytes;

export class Teams {
  /** Those that may have passed their limit, or come back below it. */
  readonly changed = new Events<string>();
  readonly #batch: Batch;
  readonly #terms = new Map<string, TeamTerms>();
  /** Only of the teams that have a limit. */
  readonly #stocks = new Map<string, Stock>();

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  get areLimited(): boolean {
    return this.#stocks.size > 0;
  }

  async load(): Promise<void> {
    for (const { name, share, maxStoredBytes } of await listTeams(this.#batch.db))
      this.#set(name, { share, maxStoredBytes });
  }

  termsOf(team: string): Readonly<TeamTerms> {
    return this.#terms.get(team) ?? usualTerms;
  }

  change(team: string, changes: Partial<TeamTerms>): void {
    const before = this.termsOf(team);
    const { share = before.share, maxStoredBytes = before.maxStoredBytes } = changes;
    this.#set(team, { share, maxStoredBytes });
    this.#batch.write((db) => saveTerms(db, team, { share, maxStoredBytes }));
  }

  /** It stores more than its limit, so its work waits. */
  isFull(team: string): boolean {
    const stock = this.#stocks.get(team);
    return stock !== undefined && bytesOf(stock) > stock.maxBytes;
  }

  /** It is full, or has just been refused. */
  isShort(team: string): boolean {
    return this.isFull(team) || (this.#stocks.get(team)?.refusedMs ?? -Infinity) > this.#batch.nowMs - shortForMs;
  }

  short(): string[] {
    return [...this.#stocks.keys()].filter((team) => this.isShort(team));
  }

  /** In words, for a team that has a limit. */
  describeStock(team: string): string {
    const stock = this.#stocks.get(team)!;
    return `Team ${team} stores ${formatSize(bytesOf(stock))}, and its limit is ${formatSize(stock.maxBytes)}.`;
  }

  add(team: string, bytes: number): void {
    const stock = this.#stocks.get(team);
    if (!stock || bytes <= 0) return;
    stock.addedBytes += bytes;
    this.changed.add(team);
  }

  /** Call it on committed state. It gives the function that takes the survey's sums. */
  beginSurvey(): (bytesByTeam: ReadonlyMap<string, number>) => void {
    const before = new Map(this.#stocks.entries().map(([team, { addedBytes }]) => [team, addedBytes]));
    return (bytesByTeam) => {
      for (const [team, stock] of this.#stocks) {
        stock.surveyedBytes = bytesByTeam.get(team) ?? 0;
        stock.addedBytes = Math.max(0, stock.addedBytes - (before.get(team) ?? 0));
        this.changed.add(team);
      }
    };
  }

  /** Refuses a job, or a block of these bytes and files, for which the team has no room. */
  requireRoom(team: string, bytes = 0, files: StoredFile[] = []): void {
    const stock = this.#stocks.get(team);
    if (!stock) return;
    // A file that was there already needed no upload, but counts again for this record.
    const moreBytes = files.reduce((sum, file) => sum + (stock.uploads.has(file.hash) ? 0 : file.bytes), bytes);
    if (bytesOf(stock) + moreBytes > stock.maxBytes) throw this.#refusal(507, team, 'It has no room for more.');
  }

  /** Sets room aside for an upload, or refuses it. An uploader of files waits, and tries again. */
  admit(team: string, { hash, bytes }: StoredFile): void {
    const stock = this.#stocks.get(team);
    if (!stock || bytes === 0) return;
    const { uploads, maxBytes } = stock;
    if ((uploads.get(hash) ?? 0) >= bytes) return;
    uploads.delete(hash);
    const roomBytes = uploadsFill * maxBytes - bytesOf(stock);
    if (uploads.calculatedSize + bytes > roomBytes) uploads.purgeStale();
    if (uploads.calculatedSize + bytes <= roomBytes) return void uploads.set(hash, bytes);
    const problem = `Uploads may fill ${100 * uploadsFill}% of that, so there is no room for ${formatSize(uploads.calculatedSize + bytes)} of files.`;
    throw this.#refusal(bytes > uploadsFill * maxBytes ? 413 : 507, team, problem);
  }

  /** From now on these files are stored, and a survey finds them. */
  keep(team: string, files: StoredFile[]): void {
    for (const { hash, bytes } of files) {
      this.#stocks.get(team)?.uploads.delete(hash);
      this.add(team, bytes);
    }
  }

  /** The same for code and toolkits, which count once however many jobs have them. */
  keepUploaded(team: string, files: StoredFile[]): void {
    this.keep(
      team,
      files.filter(({ hash }) => this.#stocks.get(team)?.uploads.has(hash)),
    );
  }

  #refusal(status: number, team: string, problem: string): Refusal {
    this.#stocks.get(team)!.refusedMs = this.#batch.nowMs;
    return new Refusal(status, `${this.describeStock(team)} ${problem} ${howToMakeRoom}`);
  }

  #set(team: string, terms: TeamTerms): void {
    this.#terms.set(team, terms);
    this.changed.add(team);
    if (terms.maxStoredBytes === null) return void this.#stocks.delete(team);
    const stock = this.#stocks.get(team) ?? {
      surveyedBytes: 0,
      addedBytes: 0,
      uploads: new LRUCache<string, number>({
        maxSize: Number.MAX_SAFE_INTEGER,
        sizeCalculation: (bytes) => bytes,
        ttl: uploadCountsMs,
        updateAgeOnGet: true,
      }),
      refusedMs: -Infinity,
    };
    this.#stocks.set(team, { ...stock, maxBytes: terms.maxStoredBytes });
  }
}

export const howToMakeRoom = 'Make room with "idlegrid delete", or ask the admin to raise the limit.';
