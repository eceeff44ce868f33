// The processes that a benchmark needs: a real grid with TLS, the sandbox and durable commits, and the peers' Redis.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink } from '@idlegrid/protocol';
import { agentBin, idlegridBin, Running } from '../../support/processes.ts';

export const program = (name: string) => fileURLToPath(new URL(`programs/${name}`, import.meta.url));

/** Says so where a peer's program is missing. */
export function installed(command: string) {
  const found = spawnSync('sh', ['-c', 'command -v "$0"', command]).status === 0;
  if (!found) console.log(`${command} is not installed, so that peer is left out.`);
  return found;
}

export class Stage implements AsyncDisposable {
  readonly dir = mkdtempSync(join(tmpdir(), 'idlegrid-bench-'));
  readonly env: Record<string, string> = {};
  readonly #started: Running[] = [];
  coordinator!: Running;
  api!: Endpoint;

  start(command: string[]) {
    const running = new Running(command, { cwd: this.dir, env: this.env });
    this.#started.push(running);
    return running;
  }

  /** Runs a command to its end, and gives what it printed. */
  async run(command: string[]) {
    const { status, stdout, stderr } = await this.start(command).ended;
    if (status !== 0) throw new Error(`${command.join(' ')} ended with ${status}:\n${stderr}`);
    return stdout;
  }

  node(...args: string[]) {
    return this.run([process.execPath, ...args]);
  }

  /** Starts the coordinator, or starts it again on the same folder and port. */
  async startCoordinator() {
    const address = this.env.IDLEGRID_LINK ? parseLink(this.env.IDLEGRID_LINK).addresses[0]! : '127.0.0.1:0';
    this.api?.close();
    this.coordinator = this.start([process.execPath, idlegridBin, 'serve', '--data', 'grid', '--listen', address]);
    await this.coordinator.says(/is listening/);
    await this.coordinator.says(/"leading"/);
    this.env.IDLEGRID_LINK = readFileSync(join(this.dir, 'grid/admin.link'), 'utf8').trim();
    this.api = new Endpoint(parseLink(this.env.IDLEGRID_LINK));
  }

  async startAgent(name: string, slots: number) {
    const { link } = await this.api.call('createToken', { body: { role: 'agent', pools: [], many: false } });
    const flags = ['--data', name, '--name', name, '--slots', String(slots), '--dedicated'];
    const agent = this.start([process.execPath, agentBin, 'run', '--join', link, ...flags]);
    await agent.says(/Ready for work/);
    return agent;
  }

  async startGrid(slots: number) {
    await this.startCoordinator();
    await this.startAgent('pc', slots);
  }

  /** Like the coordinator, it answers only once a write is on disk. */
  async startRedis() {
    this.env.REDIS_SOCKET = join(this.dir, 'redis.sock');
    const durable = ['--appendonly', 'yes', '--appendfsync', 'always', '--save', ''];
    await this.start(['redis-server', '--port', '0', '--unixsocket', this.env.REDIS_SOCKET, ...durable]).says(
      /ready to accept/i,
    );
  }

  async startWorker(queue: 'rows' | 'calls') {
    await this.start([process.execPath, program('bullmq-worker.js'), queue]).says(/ready/);
  }

  async [Symbol.asyncDispose]() {
    this.api?.close();
    await Promise.all(this.#started.map((running) => running.kill()));
    rmSync(this.dir, { recursive: true, maxRetries: 5 });
  }
}
