// Sends a child process to read a job's input or write its output, in the places that are open to that job.
import { sqlitePathOf } from '@idlegrid/databases';
import { writableVariable, type DatedDestination, type Errand, type ServerInput, type Task } from '@idlegrid/protocol';
import type { StoredJob, StoredMap } from '../store/jobs.ts';
import { runChild, type ChildClient, type ChildEnding, type Loan } from './child-client.ts';
import { withLogin, type PlacesFor } from './open-folders.ts';

type Lend = (role: 'feeder' | 'downloader', job: string) => Loan;

export class Errands {
  readonly #client: ChildClient;
  readonly #placesFor: PlacesFor;
  readonly #lend: Lend;

  constructor(client: ChildClient, placesFor: PlacesFor, lend: Lend) {
    this.#client = client;
    this.#placesFor = placesFor;
    this.#lend = lend;
  }

  feed(job: StoredMap & { definition: Task }, input: ServerInput, signal: AbortSignal): Promise<ChildEnding> {
    const places = this.#placesFor(job);
    const { folders: fence } = places;
    const source =
      input.query === undefined ? input : { ...input, path: withLogin(places, 'read', String(input.path)) };
    // For outputs that are files, the feeder keeps the notes beside them.
    const destination = job.input.output === undefined ? null : job.destination;
    const errand = { kind: 'feed', job: job.id, fence, source, task: job.definition, destination } as const;
    // Even to read a database, SQLite may have to make its journal's index beside it.
    const journals = sqlitePathOf(String(input.path)) === undefined ? [] : fence.read;
    return this.#run('feeder', errand, destination ? [...fence.write, ...journals] : undefined, signal);
  }

  save(
    job: StoredJob,
    { isDue, ...given }: DatedDestination & { isDue: boolean },
    signal: AbortSignal,
  ): Promise<ChildEnding> {
    const places = this.#placesFor(job);
    const destination = { ...given, path: withLogin(places, 'write', given.path) };
    const errand = { kind: 'save', job: job.id, fence: places.folders, destination, isWhole: isDue } as const;
    return this.#run('downloader', errand, places.folders.write, signal);
  }

  #run(
    role: Parameters<Lend>[0],
    errand: Errand,
    writable: string[] | undefined,
    signal: AbortSignal,
  ): Promise<ChildEnding> {
    const env = { [writableVariable]: writable && JSON.stringify(writable) };
    const input = `${JSON.stringify(errand)}\n`;
    return runChild(this.#client, this.#lend(role, errand.job), ['errand', errand.job], signal, { env, input });
  }
}
