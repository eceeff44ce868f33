// Wayland's wire format, as far as idle notifications need it. A message is an object's id, then its own size and
// opcode, then arguments: all in 32-bit words of the host's byte order, which is little-endian wherever we run.
import type { Socket } from 'node:net';
import type { Attempt } from '../../logind/attempt.ts';

export const compositor = 'the Wayland compositor';

type Listener = (opcode: number, body: Buffer) => void;

const DISPLAY = 1;
const display = { sync: 0, getRegistry: 1, error: 0, deleteId: 1 };
const registry = { bind: 0, global: 0 };

export class WaylandConnection {
  readonly #attempt: Attempt;
  readonly #socket: Socket;
  readonly #listeners = new Map<number, Listener>();
  readonly #globals = new Map<string, number>();
  /** The compositor's table grows with the highest id, so ids are used again. */
  readonly #freeIds: number[] = [];
  #nextId = DISPLAY + 1;
  #unread = Buffer.alloc(0);
  readonly #registry: number;

  static async open(attempt: Attempt, path: string): Promise<WaylandConnection> {
    const connection = new WaylandConnection(attempt, await attempt.connect(compositor, { path }));
    await connection.roundTrip();
    return connection;
  }

  private constructor(attempt: Attempt, socket: Socket) {
    this.#attempt = attempt;
    this.#socket = socket;
    socket.on('data', (data: Buffer) => {
      try {
        this.#receive(data);
      } catch (error) {
        attempt.fail(error);
      }
    });
    this.#listeners.set(DISPLAY, (opcode, body) => {
      if (opcode === display.error) throw new Error(`${compositor} refused a request: ${stringAt(body, 8)}`);
      if (opcode !== display.deleteId) return;
      this.#listeners.delete(body.readUInt32LE());
      this.#freeIds.push(body.readUInt32LE());
    });
    this.#registry = this.newId((opcode, body) => {
      if (opcode !== registry.global || this.#globals.has(stringAt(body, 4))) return;
      this.#globals.set(stringAt(body, 4), body.readUInt32LE());
    });
    this.send(DISPLAY, display.getRegistry, this.#registry);
  }

  offers(name: string): boolean {
    return this.#globals.has(name);
  }

  /** Binds version 1 of the first global of that name, and returns its object. */
  bind(name: string): number {
    const global = this.#globals.get(name);
    if (global === undefined) throw new Error(`${compositor} offers no ${name}`);
    const id = this.newId(() => {});
    this.send(this.#registry, registry.bind, global, name, 1, id);
    return id;
  }

  newId(listener: Listener): number {
    const id = this.#freeIds.pop() ?? this.#nextId++;
    this.#listeners.set(id, listener);
    return id;
  }

  send(object: number, opcode: number, ...args: (number | string)[]): void {
    const body = Buffer.concat(args.map(encode));
    this.#socket.write(Buffer.concat([encode(object), encode(((8 + body.length) << 16) | opcode), body]));
  }

  /** Settles once the compositor has dealt with all that was sent. */
  async roundTrip(): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<unknown>();
    this.send(DISPLAY, display.sync, this.newId(resolve));
    await this.#attempt.answer(compositor, promise);
  }

  #receive(data: Buffer): void {
    let unread = Buffer.concat([this.#unread, data]);
    while (unread.length >= 8) {
      const size = unread.readUInt16LE(6);
      if (size < 8) throw new Error(`${compositor} sent a malformed message`);
      if (size > unread.length) break;
      this.#listeners.get(unread.readUInt32LE())?.(unread.readUInt16LE(4), unread.subarray(8, size));
      unread = unread.subarray(size);
    }
    this.#unread = unread;
  }
}

/** A string is its length with the closing zero, then its bytes, padded to a whole word. */
function encode(value: number | string): Buffer {
  if (typeof value === 'number') return Buffer.from(Uint32Array.of(value).buffer);
  const length = Buffer.byteLength(value) + 1;
  const bytes = Buffer.alloc(4 + Math.ceil(length / 4) * 4);
  bytes.write(value, bytes.writeUInt32LE(length));
  return bytes;
}

function stringAt(body: Buffer, offset: number): string {
  return body.toString('utf8', offset + 4, offset + 3 + body.readUInt32LE(offset));
}
