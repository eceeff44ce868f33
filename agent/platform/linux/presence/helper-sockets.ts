// The agent's end of the helpers' channel. Node cannot ask who is at the other end of a socket, so each user gets a
// socket that only they may open, and the kernel does the checking. What they send can then concern only their own
// logins, and use up only their own allowance.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { promisify } from 'node:util';
import type { Log } from '../../platform.ts';
import { type Attempt, keepTrying } from '../logind/attempt.ts';
import { beatMs } from './desktop/desktop.ts';
import { quietMs } from './desktop/input.ts';
import { helperSocketPath, longestLine, orders, parseReport } from './helper-channel.ts';
import { Watcher } from './watcher.ts';

const silentMs = 2 * beatMs + 2000;
const helpersPerUser = 16;
/** Lines and connections. An honest helper sends about two a second at most, and a backlog after a stall. */
const allowancePerBeat = 500;

export class HelperSockets {
  readonly watchers = new Set<Watcher>();
  /** The users whose socket is not open. */
  readonly failing = new Set<number>();
  readonly #stops = new Map<number, () => void>();
  readonly #helpers = new Set<Socket>();
  readonly #runtimeDir: string;
  readonly #onChange: () => void;
  readonly #log: Log;
  #order = orders.maySleep;

  constructor(runtimeDir: string, onChange: () => void, log: Log) {
    this.#log = log;
    this.#runtimeDir = runtimeDir;
    this.#onChange = onChange;
  }

  keepAwake(wanted: boolean): void {
    this.#order = wanted ? orders.stayAwake : orders.maySleep;
    for (const socket of this.#helpers) this.#instruct(socket);
  }

  /** A helper that reads nothing must not fill the agent's memory. It connects again. */
  #instruct(socket: Socket): void {
    if (!socket.write(`${this.#order}\n`)) socket.destroy();
  }

  /** Keeps a socket for each of these users, and no other. */
  serve(uids: Set<number>): void {
    for (const [uid, stop] of this.#stops) {
      if (uids.has(uid)) continue;
      stop();
      this.#stops.delete(uid);
      this.failing.delete(uid);
    }
    for (const uid of uids.difference(this.#stops)) {
      const onFailure = (error: unknown): void => {
        if (!this.failing.has(uid)) this.#log(`Cannot listen for a login's helper: ${(error as Error).message.trim()}`);
        this.failing.add(uid);
      };
      this.#stops.set(
        uid,
        keepTrying((attempt) => this.#listen(attempt, uid), onFailure),
      );
    }
  }

  async #listen(attempt: Attempt, uid: number): Promise<void> {
    const path = helperSocketPath(this.#runtimeDir, uid);
    const sockets = new Set<Socket>();
    const server = createServer().on('error', attempt.fail);
    attempt.onEnd(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });

    let spent = 0;
    let sinceMs = performance.now();
    const spend = (count: number): void => {
      if (performance.now() - sinceMs > beatMs) [spent, sinceMs] = [0, performance.now()];
      spent += count;
      if (spent > allowancePerBeat) attempt.fail(new Error("a helper's socket was flooded"));
    };

    let restricted = false;
    server.on('connection', (socket) => {
      spend(1);
      if (!restricted || attempt.over || sockets.size >= helpersPerUser) return void socket.destroy();
      sockets.add(socket);
      socket.on('close', () => sockets.delete(socket));
      this.#hear(socket, new Watcher(uid), spend);
    });
    rmSync(path, { force: true });
    await once(server.listen(path), 'listening');
    chmodSync(path, 0o600);
    if (uid !== process.getuid?.()) {
      await attempt.answer('setfacl', promisify(execFile)('setfacl', ['--modify', `user:${uid}:rw`, '--', path]));
    }
    restricted = true;
    this.failing.delete(uid);
  }

  #hear(socket: Socket, watcher: Watcher, spend: (count: number) => void): void {
    let unfinished = '';
    let idleSinceMs: number | undefined;
    const update = (state: Watcher['state']): void => {
      if (watcher.update(state)) this.#onChange();
    };
    // A frozen helper stays connected, and its display is then one that nobody watches.
    const silence = setTimeout(() => update((idleSinceMs = undefined)), silentMs);
    this.watchers.add(watcher);
    this.#helpers.add(socket);

    socket.setEncoding('latin1').on('error', () => {});
    this.#instruct(socket);
    socket.on('data', (text: string) => {
      const lines = (unfinished + text).split('\n');
      unfinished = lines.pop() ?? '';
      spend(Math.max(1, lines.length));
      if (unfinished.length > longestLine) socket.destroy();
      for (const line of lines) {
        const report = parseReport(line);
        if (!report || socket.destroyed) return void socket.destroy();
        const { word, login, canKeepAwake } = report;
        silence.refresh();
        watcher.login = login;
        // The agent keeps the time itself: a helper cannot claim to have been idle for longer than it was heard.
        idleSinceMs =
          word === 'idle' || word === 'inhibited' ? (idleSinceMs ?? performance.now() - quietMs) : undefined;
        update(word === 'blind' ? undefined : { idleSinceMs, inhibited: word === 'inhibited', canKeepAwake });
      }
    });
    socket.on('close', () => {
      clearTimeout(silence);
      this.watchers.delete(watcher);
      this.#helpers.delete(socket);
      this.#onChange();
    });
  }
}
