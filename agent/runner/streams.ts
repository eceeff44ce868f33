import { GridError } from '@idlegrid/basics/errors';
import { parseJson } from '@idlegrid/basics/json';
import { resultsIn } from '@idlegrid/protocol/lines';
import { unpack } from '@idlegrid/protocol/packing';
import type { ChunkOrder, PulledOrder, Send } from './wire.ts';

/** Other maps' results, which a call reads through the agent as it needs them. */
export class Streams {
  readonly #send: Send;
  readonly #waiting = new Map<number, (answer: [PulledOrder, Buffer]) => void>();
  #pulls = 0;

  constructor(send: Send) {
    this.#send = send;
  }

  /** Puts each stream at its place among a call's arguments. */
  fill(args: unknown[], streams: ChunkOrder['streams'] = []): void {
    for (const { at, job } of streams) {
      const parent = at.slice(0, -1).reduce((array, place) => array[place] as unknown[], args);
      parent[at.at(-1)!] = { [Symbol.asyncIterator]: () => this.#results(job) };
    }
  }

  onPulled(order: PulledOrder, data: Buffer): void {
    this.#waiting.get(order.pull)?.([order, data]);
    this.#waiting.delete(order.pull);
  }

  async *#results(job: string): AsyncGenerator {
    for (let from = 0; ;) {
      const pull = this.#pulls++;
      const [{ sizes, next, error }, data] = await new Promise<[PulledOrder, Buffer]>((resolve) => {
        this.#waiting.set(pull, resolve);
        this.#send({ type: 'pull', pull, job, from });
      });
      if (error !== undefined) throw new GridError(`The results of job ${job} cannot be read: ${error}`);
      if (sizes.length === 0) return;
      let offset = 0;
      for (const size of sizes) {
        const lines = unpack(data.subarray(offset, (offset += size)));
        for (const json of resultsIn(lines)) yield parseJson(json);
      }
      from = next;
    }
  }
}
