// pretend-fleet.ts AGENTS RECORD_MS [SLOTS]: agents that only pretend to work. Their connections, outboxes and chunks
// are the real agent's, so they send what real ones would. Ten times a second it prints the pieces sent so far.
import { newId, newSecret, systemClock as clock } from '@idlegrid/basics';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink, release, type AgentMessage, type CoordinatorMessage, type Work } from '@idlegrid/protocol';
import { Chunk } from '../../agent/core/chunk.ts';
import type { Transport } from '../../agent/core/connection.ts';
import { Outbox } from '../../agent/core/outbox.ts';
import { Uplink } from '../../agent/core/uplink.ts';
import { socketTransport } from '../../agent/transport.ts';

const [agents, meanRecordMs, slots = 1] = process.argv.slice(2).map(Number) as [number, number, number?];
const admin = new Endpoint(parseLink(process.env.IDLEGRID_LINK!));
const link = parseLink((await admin.call('createToken', { body: { role: 'agent', pools: [], many: true } })).link);
const enrolling = new Endpoint(link);
const result = Buffer.from('12345678\n');
let pieces = 0;

/** Real PCs each have a processor for their handshake. This one would time out on thousands of its own at once. */
const handshakes: Promise<unknown>[] = Array.from({ length: 100 }, async () => {});

function inTurn(transport: Transport): Transport {
  return (listener) => {
    const socket = handshakes.shift()!.then(() => transport(listener));
    handshakes.push(socket.catch(() => {}));
    return socket;
  };
}

async function startAgent(name: string, recordMs: number) {
  const credential = newSecret();
  await enrolling.call('enrol', { body: { name, credential } });
  const [running, reserve] = [new Map<string, Chunk>(), new Map<string, Chunk>()];
  const greeted = Promise.withResolvers<void>();
  const machine = { release, os: 'linux', arch: 'x64', cores: slots, memoryBytes: 2 ** 34 };
  let work: Work;

  const uplink = new Uplink({
    clock,
    random: Math.random,
    transport: inTurn(socketTransport(new Endpoint({ ...link, token: credential }))),
    outbox: new Outbox({ recovered: [], keep: () => pieces++, forget() {}, async flush() {} }),
    introduction: { instance: newId(), machine, onlyPools: [] },
    leases: () => ({
      all: [...running.keys(), ...reserve.keys()],
      running: [...running.keys()],
      lingering: [],
      held: [],
    }),
    hasLongReserve: () => false,
    files: { bytesFor: () => undefined, send: () => Promise.reject(new Error('Its records have no files.')) },
    log: console.error,
    onMessage,
    onLost: () => console.error(`${name} lost a chunk`),
    onChange() {},
    onClose() {},
    onRevoked: (problem) => console.error(`${name} was revoked: ${problem}`),
  });
  const send = (message: AgentMessage) => uplink.send(message);

  function onMessage(message: CoordinatorMessage) {
    if (message.type === 'settings') {
      uplink.report({ slots, memoryBytes: 2 ** 33, reason: '', sandbox: 'full' });
      greeted.resolve();
    }
    if (message.type === 'work') work = message.work;
    if (message.type === 'lease') {
      const assignment = { lease: message, work, restored: undefined };
      reserve.set(message.lease, new Chunk(assignment, clock, send, uplink.pace.pieceMs));
    }
    if (message.type === 'recall') {
      reserve.get(message.lease)?.end({ cause: 'returned' });
      reserve.delete(message.lease);
    }
    if (message.type === 'cancel' && (running.delete(message.lease) || reserve.delete(message.lease))) {
      console.error(`${name} lost a chunk`);
    }
    if (message.type === 'answer' && message.refusal) console.error(`${name} lost a piece: ${message.refusal}`);
    fillSlots();
  }

  function fillSlots() {
    for (const chunk of reserve.values().take(slots - running.size)) {
      reserve.delete(chunk.id);
      running.set(chunk.id, chunk);
      chunk.begin(0);
      const timer = setInterval(() => {
        if (running.has(chunk.id)) chunk.addOutcomes(result, recordMs);
        if (running.has(chunk.id) && !chunk.over) return chunk.flushIfDue();
        clearInterval(timer);
        running.delete(chunk.id);
        fillSlots();
      }, recordMs);
    }
  }

  uplink.open();
  await greeted.promise;
}

const numbers = Array.from({ length: agents }, (_, number) => number).values();
await Promise.all(
  Array.from({ length: 20 }, async () => {
    // PCs differ: the quickest takes half the mean time for a record, and the slowest half as long again.
    for (const number of numbers) await startAgent(`pc-${number}`, Math.round(meanRecordMs * (0.5 + number / agents)));
  }),
);
await admin.call('approveAgents', {});
console.log('connected');
setInterval(() => console.log(pieces), 100);
