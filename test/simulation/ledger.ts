import { unpack, type AgentMessage, type Work } from '@idlegrid/protocol';

type Piece = Extract<AgentMessage, { type: 'piece' }>;

/** What really happened, as seen from outside the writer. The checks compare the database with it. */
export class Ledger {
  /** The time for which runners have computed. */
  computedMs = 0;
  /** The same by team, times the cores that each runner has. */
  readonly coreMs = new Map<string, number>();
  /** Every chunk that a runner has begun, in order. */
  readonly chunks: { job: string; first: number; count: number; pc: string; atMs: number }[] = [];
  /** The stored names of the outputs that have reached the coordinator. */
  readonly uploaded = new Set<string>();
  readonly teamOfJob = new Map<string, string>();
  readonly jobOfLease = new Map<string, string>();
  /** The leases that run other arguments under a call's name. Their outcomes are not the call's. */
  readonly standIns = new Set<string>();
  /** By job, the records whose results or skips an agent was told are stored. */
  readonly acknowledged = new Map<string, Set<number>>();
  /** The jobs whose submitters were answered, with how many blocks of their input were. */
  readonly accepted = new Map<string, number>();
  /** The jobs that someone has tried to cancel or to retry, and the uploads that fell silent. */
  readonly cancelled = new Set<string>();
  readonly retried = new Set<string>();
  readonly abandoned = new Set<string>();
  /** What the giver of each order was told in the end, by the order's id. */
  readonly orders = new Map<string, 'carried out' | 'refused'>();
  readonly #failures = new Map<string, number>();
  readonly #firsts = new Set<string>();
  readonly #pieces = new Map<string, Piece>();

  noteComputed({ team, cores }: Work, ms: number): void {
    this.computedMs += ms;
    this.coreMs.set(team, (this.coreMs.get(team) ?? 0) + ms * cores);
  }

  noteFailure(job: string, index: number): void {
    this.#failures.set(`${job} ${index}`, this.failuresOf(job, index) + 1);
  }

  /** The attempts at a record that threw, crashed or ran out of time. */
  failuresOf(job: string, index: number): number {
    return this.#failures.get(`${job} ${index}`) ?? 0;
  }

  /** True once for each record. */
  isFirstTime(job: string, index: number): boolean {
    return this.#firsts.size < this.#firsts.add(`${job} ${index}`).size;
  }

  notePiece(piece: Piece): void {
    this.#pieces.set(`${piece.lease} ${piece.first}`, piece);
  }

  noteAnswer(lease: string, first: number): void {
    if (this.standIns.has(lease)) return;
    const indexes = this.acknowledged.getOrInsert(this.jobOfLease.get(lease)!, new Set());
    for (const [place, line] of linesOf(this.#pieces.get(`${lease} ${first}`)!.data).entries())
      if (!line.startsWith('!')) indexes.add(first + place);
  }
}

export function linesOf(packed: Buffer): string[] {
  return unpack(packed).toString().split('\n').slice(0, -1);
}
