// pretend-fleet.ts AGENTS CHUNK_MS: agents that speak the real protocol and only pretend to work. It prints the chunks finished.
import { setTimeout as pause } from 'node:timers/promises';
import { backOffMs, newId, newSecret } from '@idlegrid/basics';
import { Endpoint } from '@idlegrid/endpoint';
import {
  agentSocketPath,
  CoordinatorMessage,
  decodeFrame,
  encodeFrames,
  pack,
  parseLink,
  release,
  timing,
  type AgentMessage,
} from '@idlegrid/protocol';
import type { WebSocket } from 'ws';

const [agents, chunkMs] = process.argv.slice(2).map(Number) as [number, number];
const admin = new Endpoint(parseLink(process.env.IDLEGRID_LINK!));
const link = parseLink((await admin.call('createToken', { body: { role: 'agent', pools: [], many: true } })).link);
const enrolling = new Endpoint(link);
let finished = 0;

async function startAgent(name: string) {
  const [credential, instance] = [newSecret(), newId()];
  await enrolling.call('enrol', { body: { name, credential } });
  const endpoint = new Endpoint({ ...link, token: credential });
  const held: Extract<CoordinatorMessage, { type: 'lease' }>[] = [];
  let socket: WebSocket;
  const send = (...messages: AgentMessage[]) => socket.send(encodeFrames(messages)[0]!);

  async function connect(failures = 0): Promise<void> {
    try {
      socket = await endpoint.openSocket(agentSocketPath, () => {});
    } catch {
      return pause(backOffMs(failures)).then(() => connect(failures + 1));
    }
    socket.on('close', () => void connect());
    socket.on('message', (frame: Buffer) => {
      for (const message of decodeFrame(frame, CoordinatorMessage)) {
        if (message.type === 'lease' && held.push(message) === 1) send({ type: 'started', lease: message.lease });
        if (message.type === 'cancel') console.error(`${name} lost a chunk`);
      }
    });
    const machine = { release, os: 'linux', arch: 'x64', cores: 1, memoryBytes: 2 ** 33 };
    send(
      { type: 'hello', instance, machine, onlyPools: [], holds: held.map(({ lease }) => lease) },
      { type: 'capacity', capacity: { slots: 1, memoryBytes: 2 ** 32, reason: '', sandbox: 'full' } },
    );
  }

  function finish() {
    const chunk = held.shift();
    if (!chunk) return;
    // It claims 300 ms a record, which makes chunks of a hundred.
    const { lease, first, count } = chunk;
    const data = pack('12345678\n'.repeat(count));
    const next = held.slice(0, 1).map((each) => ({ type: 'started', lease: each.lease }) as const);
    send({ type: 'piece', lease, first, count, workedMs: 300 * count, data }, ...next);
    finished++;
  }

  await connect();
  setTimeout(() => setInterval(finish, chunkMs), Math.random() * chunkMs);
  setInterval(send, timing.heartbeatMs);
}

const names = Array.from({ length: agents }, (_, n) => `pc-${n}`).values();
await Promise.all(
  Array.from({ length: 20 }, async () => {
    for (const name of names) await startAgent(name);
  }),
);
await admin.call('approveAgents', {});
console.log('connected');
setInterval(() => console.log(finished), 100);
