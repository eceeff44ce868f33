import { randomBytes } from 'node:crypto';
import type { Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { messageOf } from '@idlegrid/basics';
import { decodeFrame, limits, StoredPiece, type TaskError } from '@idlegrid/protocol';
import { concurrencyOf, handOverMs, type Assignment } from '../core/runner.ts';
import type { Confined } from '../platform/platform.ts';
import { encodePackets, markerOf, markerVariable, PacketReader } from '../runner/wire.ts';
import type { ChunkOrder, Order, Report } from '../runner/wire.ts';
import { describeEnding } from './endings.ts';
import { ReportSchema } from './reports.ts';
import { Supervised } from './supervised.ts';

const MB = 2 ** 20;

/** A warm Node process with the task's module loaded. */
export class ModuleRunner extends Supervised {
  readonly #secret = randomBytes(8).toString('hex');
  readonly #marker = markerOf(this.#secret);
  /** The batches that wait for the module to load. */
  #early: Assignment[][] | undefined = [];
  #input: Writable | undefined;
  /** The maps whose results its chunks may read. */
  readonly #streams = new Set<string>();
  /** Pulls take turns, so that a task cannot have the agent hold many frames at once. */
  #pulled = Promise.resolve();
  #pulls = 0;
  #fatal: TaskError | undefined;

  run(batch: Assignment[]): void {
    if (!this.#early) this.#order(batch);
    else if (this.#early.push(batch) === 1) void this.#live();
  }

  async #live(): Promise<void> {
    const start = { runner: { nodeOptions: heapOptions(this.work.memoryBytes) } };
    const finish = await this.confine({ start, env: { [markerVariable]: this.#secret } }, (tree) => this.#greet(tree));
    if (!finish) return;
    const { ending, lastWords } = finish;
    const subject = this.#early ? 'While it loaded, the task' : 'The task';
    this.end(
      this.#early ? 'unstartable' : 'crashed',
      this.#fatal ?? describeEnding(subject, ending, this.work, lastWords),
    );
  }

  #greet(tree: Confined): void {
    const decoder = new StringDecoder();
    const reader = new PacketReader(this.#marker, {
      onMessage: (message, data) => this.#onReport(ReportSchema.parse(message), data),
      onStray: (bytes) => this.log(decoder.write(bytes)),
    });
    const read = (bytes: Buffer): void => {
      try {
        reader.push(bytes);
      } catch {
        tree.stdout.off('data', read);
        const message = "The task's own writing to standard output garbled its results. Print with console.log.";
        this.end('crashed', { name: 'Crash', message });
      }
    };
    tree.stdout.on('data', read);
    this.#input = tree.stdin;
    this.phase = 'loading';
    const { params, files } = this.work.task;
    this.#send({ type: 'load', params, files: files.map(({ name }) => name) });
  }

  #onReport(report: Report, data: Buffer): void {
    switch (report.type) {
      case 'loaded':
        this.phase = 'working';
        for (const batch of this.#early ?? []) this.#order(batch);
        return (this.#early = undefined);
      case 'unstartable':
        if (report.lease === undefined) return this.end('unstartable', report.error);
        return this.emit({ ...report, lease: report.lease });
      case 'dying':
        return void (this.#fatal = report.error);
      case 'outcomes':
        return this.emit({ ...report, lines: data });
      case 'checkpoint':
        if (data.length > limits.checkpointBytes + 1) throw new RangeError('a checkpoint is too large');
        return this.emit({ ...report, line: data });
      case 'broken':
      case 'extend':
      case 'progress':
        return this.emit(report);
      case 'log':
        return this.log(report.text, report.lease);
      case 'pull':
        if (!this.#streams.has(report.job) || ++this.#pulls > limits.jobsPerSubmit)
          throw new RangeError('a stray pull');
        return void (this.#pulled = this.#pulled.then(() => this.#pull(report)));
      case 'probed':
        return;
    }
  }

  #order(batch: Assignment[]): void {
    for (const { lease } of batch) for (const { job } of lease.streams ?? []) this.#streams.add(job);
    const data = batch.flatMap(({ lease, restored }) => (restored ? [lease.data, restored] : [lease.data]));
    this.#send({ type: 'batch', chunks: batch.map(orderOf) }, Buffer.concat(data));
  }

  async #pull({ pull, job, from }: Extract<Report, { type: 'pull' }>): Promise<void> {
    this.phase = 'waiting';
    const [answer, data] = await this.#fetchPieces(job, from);
    this.phase = 'working';
    await new Promise<unknown>((sent) => this.#send({ type: 'pulled', pull, ...answer }, data, sent));
    this.#pulls--;
  }

  async #fetchPieces(job: string, from: number): Promise<[{ sizes: number[]; next: number; error?: string }, Buffer?]> {
    try {
      const frame = await this.supplies.fetchOutcomes(job, from, this.signal);
      const pieces = frame.length === 0 ? [] : decodeFrame(frame, StoredPiece);
      const next = pieces.reduce((_, { first, count }) => first + count, from);
      return [{ sizes: pieces.map(({ data }) => data.length), next }, Buffer.concat(pieces.map(({ data }) => data))];
    } catch (error) {
      return [{ sizes: [], next: from, error: messageOf(error) }];
    }
  }

  /** Orders given in one turn of the event loop share a write. */
  #send(order: Order, data?: Buffer, onSent?: (error: unknown) => void): void {
    const input = this.#input!;
    input.cork();
    input.write(Buffer.concat(encodePackets(this.#marker, order, data)), onSent);
    process.nextTick(() => input.uncork());
  }
}

function orderOf(assignment: Assignment): ChunkOrder {
  const { lease, work, restored } = assignment;
  return {
    lease: lease.lease,
    job: lease.job,
    first: lease.first,
    bytes: lease.data.length,
    streams: lease.streams,
    export: work.task.kind === 'module' ? work.task.export : '',
    layout: work.layout,
    concurrency: concurrencyOf(assignment),
    handOverMs: handOverMs(assignment),
    restoredBytes: restored?.length ?? 0,
  };
}

/** V8 sizes its heap by the PC's memory. Told the task's limit, it collects garbage before the limit is reached. */
function heapOptions(memoryBytes: number): string[] {
  const semiSpaceMB = Math.min(16, Math.ceil(memoryBytes / MB / 64));
  const oldSpaceMB = Math.max(16, Math.floor(memoryBytes / MB - 48 - 3 * semiSpaceMB));
  return [`--max-semi-space-size=${semiSpaceMB}`, `--max-old-space-size=${oldSpaceMB}`];
}
