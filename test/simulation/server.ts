// The coordinator's machine: the real scheduler, on a real store that outlives its crashes.
import { Refusal, type TokenSummary } from '@idlegrid/protocol';
import { orderOnce } from '../../coordinator/api/orders.ts';
import { Chores } from '../../coordinator/background/chores.ts';
import { feedMaps } from '../../coordinator/background/feeding.ts';
import { saveOutputs } from '../../coordinator/background/saving.ts';
import type { Errands } from '../../coordinator/files/errands.ts';
import type { FileFolder } from '../../coordinator/files/folder.ts';
import { findJobs, isComputed } from '../../coordinator/store/jobs.ts';
import type { Store } from '../../coordinator/store/store.ts';
import { Writer, type Grid, type Steps, type Surroundings } from '../../coordinator/writer/index.ts';
import { Process } from './timeline.ts';
import type { World } from './world.ts';

export const token = {
  id: '0'.repeat(16),
  name: 'admin',
  role: 'admin',
  team: 'default',
  state: 'valid',
  many: true,
  pools: [] as string[],
} as TokenSummary;

export const commitFaults = [
  'commit fails',
  'commit seems to fail',
  'crash before commit',
  'crash after commit',
] as const;
export type CommitFault = (typeof commitFaults)[number];

const saveMs = 2000;

class InjectedFault extends Error {}

export class Server {
  readonly store: Store;
  process!: Process;
  writer!: Writer;
  chores!: Chores;
  clockAheadMs = 0;
  /** What befalls the next commit. */
  commitFault: CommitFault | undefined;
  /** How many commits pass unharmed before that. */
  commitsBeforeFault = 0;
  onCommit = (_grid: Grid): void => {};
  /** The coordinator's memory is lost, so only the database is left. */
  onLoss = async (): Promise<unknown> => undefined;
  /** It died, and its machine has told the agents so or has not. */
  onCrash = (_silently: boolean): void => {};
  /** The outputs that schedules' jobs have written, each with its job's id. */
  readonly saved: { job: string; path: string }[] = [];
  isOutputFolderFull = false;
  readonly #world: World;
  readonly #commitMs: number;
  readonly #requests = new Set<(error: Error) => void>();

  constructor(world: World, store: Store, commitMs: number) {
    this.#world = world;
    this.store = store;
    this.#commitMs = commitMs;
  }

  get isUp(): boolean {
    return !this.process.isDead && !this.process.overdue && this.writer.isRunning;
  }

  async start(): Promise<void> {
    const world = this.#world;
    const clock = (this.process = new Process(world.timeline, () => world.epochMs + this.clockAheadMs));
    const say = (fields: object, message: string) => world.trace?.(`coordinator: ${message} ${JSON.stringify(fields)}`);
    const error = ({ err }: { err?: Error }, message: string) => {
      if (!(err instanceof InjectedFault)) world.fail(`The coordinator logged an error: ${err?.stack ?? message}`);
    };
    const log = { debug: say, info: say, warn: say, error } as unknown as Surroundings['log'];
    const store: Store = { ...this.store, write: (statements) => this.#write(clock, statements) };
    const { id: newId, next: random } = world.random;
    this.writer = new Writer(store, { clock, newId, random, log, local: false, diskShortage: () => undefined });
    feedMaps(this.writer, {} as FileFolder, {} as Errands);
    saveOutputs(this.writer, {
      save: (job, destination, signal) => this.#save(clock, job.id, destination.path, signal),
    });
    this.chores = new Chores(this.writer);
    await this.chores.stop(); // They run when they are told to. Once a second, they would cost more than all the rest.
    await this.writer.start().catch((failure: unknown) => {
      if (!(failure instanceof InjectedFault)) throw failure;
      this.crash();
    });
  }

  /** It starts again by itself. */
  crash(downMs = this.#world.random.pick([50, 500, 3000, 18_000]), silently = this.#world.random.chance(0.3)): void {
    if (this.process.isDead) return;
    this.process.isDead = true;
    this.onCrash(silently);
    for (const reject of this.#requests) reject(new Refusal(503, 'it has crashed'));
    void this.onLoss();
    this.#world.timeline.after(downMs, () => void this.start());
  }

  /** Sends a request until it is answered, as the SDK does. So one whose answer is lost is carried out again. */
  request<T>(handler: (grid: Grid) => T | Promise<T>, via: 'apply' | 'applyAfterCommit' = 'applyAfterCommit') {
    return this.#persist(() => this.writer[via](handler));
  }

  requestInSteps<T>(begin: (grid: Grid) => Steps<T>, options?: { joinsBatch: boolean }) {
    return this.#persist(() => this.writer.applyInSteps(begin, options));
  }

  /** Gives an order as the API does, with one id through all its tries. That id is its detail in the audit log. */
  order(id: string, handler: Parameters<typeof orderOnce>[2]): Promise<void> {
    const caller = { role: 'admin', name: token.name, token } as const;
    return this.#persist(() =>
      orderOnce({ writer: this.writer, caller }, { id, action: 'order', detail: id }, handler),
    );
  }

  /** Stands for the child that writes an output. It reads the job as the API does, and dies with the coordinator. */
  async #save(clock: Process, job: string, path: string, signal: AbortSignal) {
    const [stored] = await findJobs(this.store.db, [job]);
    if (!isComputed(stored!) && !signal.aborted)
      this.#world.fail(`The output of ${job} was written before it was whole.`);
    await clock.sleep(saveMs);
    const succeeded = !signal.aborted && !this.isOutputFolderFull;
    if (succeeded) this.saved.push({ job, path });
    return { succeeded, said: 'the disk is full.' };
  }

  async #persist<T>(attempt: () => Promise<T>): Promise<T> {
    const { random, timeline } = this.#world;
    for (; ; await timeline.sleep(random.between(100, 1500))) {
      if (!this.isUp) continue;
      const { promise, resolve, reject } = Promise.withResolvers<T>();
      this.#requests.add(reject);
      attempt().then(resolve, reject);
      try {
        const answer = await promise;
        if (this.#world.isCalm || random.chance(0.95)) return answer;
      } catch (error) {
        if (!(error instanceof Refusal) || error.status !== 503) throw error;
      } finally {
        this.#requests.delete(reject);
      }
    }
  }

  async #write<T>(clock: Process, statements: Parameters<typeof this.store.write<T>>[0]): Promise<T> {
    await clock.sleep(this.#commitMs);
    const fault = this.commitsBeforeFault-- > 0 ? undefined : this.commitFault;
    if (fault) {
      this.commitFault = undefined;
      this.#world.note(fault);
    }
    if (fault === 'crash before commit') return this.#die();
    const value = await this.store
      .write(async (db) => {
        const written = await statements(db);
        if (fault === 'commit fails') throw new InjectedFault(fault);
        return written;
      })
      .catch(async (error: unknown) => {
        await this.onLoss();
        throw error;
      });
    if (this.writer.isRunning) this.onCommit(this.writer.grid);
    if (fault === 'commit seems to fail') throw new InjectedFault(fault);
    return fault === 'crash after commit' ? this.#die() : value;
  }

  #die(): Promise<never> {
    this.crash();
    return new Promise(() => {});
  }
}
