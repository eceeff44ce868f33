// Stands in for the WebSocket between an agent and the coordinator.
import { crc32 } from 'node:zlib';
import type { CoordinatorMessage } from '@idlegrid/protocol';
import type { Socket, SocketListener } from '../../agent/core/connection.ts';
import { Session } from '../../coordinator/writer/index.ts';
import { fileKeeperOf } from './files.ts';
import type { Pc } from './pc.ts';
import type { Server } from './server.ts';
import type { Process } from './timeline.ts';
import type { World } from './world.ts';

/** One direction. What is sent arrives in order, until it is cut: then nothing more does, and nobody is told. */
class Direction {
  isCut = false;
  readonly #receiver: Process;
  readonly #latencyMs: () => number;
  readonly #underWay: (() => void)[] = [];

  constructor(receiver: Process, latencyMs: () => number) {
    this.#receiver = receiver;
    this.#latencyMs = latencyMs;
  }

  send(arrive: () => void): void {
    if (this.isCut) return;
    this.#underWay.push(arrive);
    this.#receiver.after(this.#latencyMs(), () => this.isCut || this.#underWay.shift()!());
  }
}

export class Line implements Socket {
  readonly up: Direction;
  readonly down: Direction;
  readonly #world: World;
  readonly #pc: Pc;
  readonly #session: Session;
  readonly #closeAtAgent: () => void;
  readonly #closeAtServer: () => void;
  readonly #ends: [agent: Process, coordinator: Process];

  constructor(world: World, pc: Pc, server: Server, listener: SocketListener) {
    const latencyMs = () => pc.build.latencyMs * (0.5 + world.random.next());
    [this.#world, this.#pc, this.#ends] = [world, pc, [pc.process, server.process]];
    this.up = new Direction(server.process, latencyMs);
    this.down = new Direction(pc.process, latencyMs);
    this.#closeAtAgent = once(() => listener.onClose());
    this.#closeAtServer = once(() => this.#session.closed());
    let isOpen = true;
    this.#session = new Session(server.writer, pc.agentId, fileKeeperOf(world), {
      remoteAddress: pc.name,
      send: (frame) => {
        if (!isOpen) return;
        const messages = this.#overhear(frame, 'to');
        if (messages.some((message) => message.type === 'lease' && message.careful))
          for (const { id, standIn } of server.writer.grid.work.leases.live) if (standIn) world.ledger.standIns.add(id);
        const answers = messages.filter((message) => message.type === 'answer');
        for (const { lease, first, refusal } of answers) if (!refusal) world.ledger.noteAnswer(lease, first);
        if (
          answers.length > 0 &&
          world.answerLossShare > 0 &&
          !world.isCalm &&
          world.random.chance(world.answerLossShare)
        ) {
          world.note('answer is lost', pc.name);
          return this.reset();
        }
        this.down.send(() => {
          listener.onBytes();
          listener.onFrame(frame);
        });
      },
      ping: () => this.down.send(() => this.up.send(() => this.#session.heard())),
      pause() {},
      close: () => {
        isOpen = false;
        this.down.send(this.#closeAtAgent);
        this.#ends[1].after(2 * latencyMs(), () => {
          this.up.isCut = true;
          this.#closeAtServer();
        });
      },
    });
  }

  send(frame: Buffer): void {
    this.#overhear(frame, 'from');
    this.up.send(() => this.#session.receive(frame));
  }

  close(): void {
    this.down.isCut = true;
    this.up.send(this.#closeAtServer);
  }

  silence(): void {
    this.up.isCut = this.down.isCut = true;
  }

  /** Loses what is under way, and tells both ends. */
  reset(): void {
    this.silence();
    this.#ends[0].after(this.#pc.build.latencyMs, this.#closeAtAgent);
    this.#ends[1].after(this.#pc.build.latencyMs, this.#closeAtServer);
  }

  #overhear(frame: Buffer, way: 'to' | 'from'): CoordinatorMessage[] {
    const world = this.#world;
    world.digest = crc32(frame, (world.digest + Math.floor(world.timeline.nowMs)) >>> 0);
    if (way === 'from' && !world.trace) return [];
    const json = frame.toString('utf8', 4, 4 + frame.readUInt32BE());
    if (json !== '[]') world.trace?.(`${way} ${this.#pc.name} ${json}`);
    return JSON.parse(json);
  }
}

function once(action: () => void): () => void {
  let done = false;
  return () => {
    if (!done) action();
    done = true;
  };
}
