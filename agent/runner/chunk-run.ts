import { parseJson } from '@idlegrid/basics/json';
import { limits } from '@idlegrid/protocol/limits';
import { failureLine, lineOffsets, type RecordLine } from '@idlegrid/protocol/lines';
import { unpack } from '@idlegrid/protocol/packing';
import { Attempt, concurrentAttempts, setSoleAttempt, type Host } from './context.ts';
import { describeError } from './failures.ts';
import { finalLine, resultLine, stepJson } from './results.ts';
import type { Streams } from './streams.ts';
import { plainCells, Table } from './table.ts';
import type { ChunkOrder, Report, Send } from './wire.ts';

export type TaskModule = Record<string, unknown>;

interface Surroundings {
  module: TaskModule;
  streams: Streams;
  send: Send;
}

/** Outcomes are handed over once they are this long. With one result of the largest size, that still fits a block. */
const handOverLength = 128 * 1024;
const progressEveryMs = 100;

/** One chunk on its way through the task. A synchronous task meets no promise and no timer. */
export class ChunkRun implements Host {
  readonly order: ChunkOrder;
  readonly restored: Buffer;
  readonly #surroundings: Surroundings;
  readonly #task: (...args: unknown[]) => unknown;
  readonly #table: Table | undefined;
  readonly #lines: Buffer;
  readonly #offsets: number[];
  readonly #count: number;
  /** How many records have begun, and how many have their outcome in order. */
  #begun = 0;
  #finished = 0;
  /** Outcomes that wait for an earlier record's, by their place in the chunk. */
  readonly #early = new Map<number, string>();
  #earlyLength = 0;
  #unsent = '';
  #handedOverAtMs = performance.now();
  #dueAtMs: number;
  #timer: NodeJS.Timeout | undefined;
  #progress: { atMs: number; latest?: Report; timer?: NodeJS.Timeout } = { atMs: -Infinity };

  constructor(order: ChunkOrder, data: Buffer, surroundings: Surroundings) {
    this.order = order;
    this.restored = data.subarray(order.bytes);
    this.#surroundings = surroundings;
    this.#task = surroundings.module[order.export] as (...args: unknown[]) => unknown;
    this.#table = order.layout.format === 'table' ? tableOf(order.layout.columns) : undefined;
    this.#lines = unpack(data.subarray(0, order.bytes));
    this.#offsets = lineOffsets(this.#lines);
    this.#count = this.#offsets.length - 1;
    this.#dueAtMs = this.#handedOverAtMs + order.handOverMs;
  }

  /** Runs every record. The last outcomes are the caller's to hand over. */
  finish(): Promise<unknown> {
    const lanes = Math.min(this.order.concurrency, this.#count);
    return lanes === 1 ? this.#runLane() : Promise.all(Array.from({ length: lanes }, () => this.#runLane()));
  }

  handOver(nextBegins?: boolean): void {
    const { lease, first, handOverMs } = this.order;
    const running: number[] = [];
    for (let place = this.#finished; place < this.#begun; place++) {
      if (!this.#early.has(place)) running.push(first + place);
    }
    const nowMs = performance.now();
    const workedMs = nowMs - this.#handedOverAtMs;
    this.#surroundings.send({ type: 'outcomes', lease, workedMs, running, nextBegins }, this.#unsent);
    this.#unsent = '';
    this.#handedOverAtMs = nowMs;
    this.#dueAtMs = nowMs + handOverMs;
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  report(report: Report, data?: string): void {
    this.handOver();
    this.#surroundings.send(report, data);
    // The agent now times this very record, so it must hear when the next begins.
    this.#dueAtMs = 0;
  }

  /** Of a burst, the first goes at once, and the last as soon as the task lets a timer fire. */
  progress(done: number, total: number): void {
    const sendLatest = (): void => {
      clearTimeout(this.#progress.timer);
      this.#surroundings.send(this.#progress.latest!);
      this.#progress = { atMs: performance.now() };
    };
    this.#progress.latest = { type: 'progress', lease: this.order.lease, done, total };
    if (performance.now() - this.#progress.atMs >= progressEveryMs) sendLatest();
    else this.#progress.timer ??= setTimeout(sendLatest, progressEveryMs);
  }

  async #runLane(): Promise<void> {
    // Behind a slow record the other lanes may not pile up results without end. Its own lane finishes the chunk.
    while (this.#begun < this.#count && this.#earlyLength <= limits.blockBytes) {
      if (performance.now() >= this.#dueAtMs) this.handOver();
      const place = this.#begun++;
      const line = this.#attempt(place);
      this.#accept(place, typeof line === 'string' ? line : await line);
    }
  }

  #attempt(place: number): string | Promise<string> {
    // Each line is a string of its own, so a cell that the task keeps does not keep the whole chunk.
    const line = this.#lines.toString('utf8', this.#offsets[place], this.#offsets[place + 1]! - 1);
    let value: unknown = this.#table && plainCells(line);
    if (!value) {
      const record = parseJson(line) as RecordLine;
      if (record[2] !== undefined) return finalLine('UnreadableRecord', record[2]);
      value = record[1];
    }
    const attempt = new Attempt(this, this.order.first + place);
    try {
      let result: unknown;
      if (this.order.concurrency === 1) {
        setSoleAttempt(attempt);
        result = this.#call(value);
      } else {
        result = concurrentAttempts.run(attempt, () => this.#call(value));
      }
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function')
        return this.#returned(attempt, result);
      return Promise.resolve(result).then(
        (settled) => this.#returned(attempt, settled),
        (error: unknown) => this.#threw(attempt, error),
      );
    } catch (error) {
      return this.#threw(attempt, error);
    }
  }

  #call(value: unknown): unknown {
    const task = this.#task;
    if (this.#table) return task(this.#table.makeRow(value as unknown[]));
    const { layout, streams } = this.order;
    if (layout.format !== 'arguments' && layout.format !== 'step') return task(value);
    this.#surroundings.streams.fill(value as unknown[], streams);
    return task(...(value as unknown[]));
  }

  #returned(attempt: Attempt, result: unknown): string {
    if (attempt.restart) return this.#threw(attempt, undefined);
    const { format } = this.order.layout;
    let line: string;
    if (format === 'step') line = resultLine(result, (answer) => stepJson(answer, this.#surroundings.module));
    else if (result === undefined && format !== 'arguments') line = '\n';
    else line = resultLine(this.#table ? this.#table.mergeFields(result) : result);
    end(attempt);
    return line;
  }

  #threw(attempt: Attempt, error: unknown): string {
    end(attempt);
    const { restart } = attempt;
    if (restart) return failureLine({ name: 'Restart', message: 'The task asked to restart.', restart });
    return failureLine(describeError(error));
  }

  #accept(place: number, line: string): void {
    if (place === this.#finished) {
      this.#append(line);
      while (this.#early.size > 0 && this.#early.has(this.#finished)) {
        const next = this.#early.get(this.#finished)!;
        this.#early.delete(this.#finished);
        this.#earlyLength -= next.length;
        this.#append(next);
      }
    } else {
      this.#early.set(place, line);
      this.#earlyLength += line.length;
    }
    // While others run, no further record may begin and prompt a hand-over.
    if (this.#begun > this.#finished) this.#timer ??= setTimeout(() => this.handOver(), this.order.handOverMs);
  }

  #append(line: string): void {
    this.#unsent += line;
    this.#finished++;
    if (this.#unsent.length >= handOverLength && this.#finished < this.#count) this.handOver();
  }
}

function end(attempt: Attempt): void {
  attempt.ended = true;
  setSoleAttempt(undefined);
}

let lastTable: { key: string; table: Table } | undefined;

/** Rows keep their shape from chunk to chunk, so that the task's compiled code stays valid. */
function tableOf(columns: string[]): Table {
  const key = JSON.stringify(columns);
  if (lastTable?.key !== key) lastTable = { key, table: new Table(columns) };
  return lastTable.table;
}
