// A grid of real processes on loopback, which ends with its test.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { Endpoint } from '@idlegrid/endpoint';
import { parseLink, type Body } from '@idlegrid/protocol';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { databaseOfRun } from './postgres-run.ts';
import { agentBin, idlegridBin, Running, type RunOptions } from './processes.ts';
import { tempDir } from './temp-dir.ts';

/** A policy under which the test machine's own load, memory, disk and battery hold no agent back. */
export function testPolicy(settings: Record<string, string | number | boolean> = {}, more = '') {
  const lenient = {
    idle_after: '0s',
    max_other_cpu: '100%',
    keep_free_memory: '0MB',
    keep_free_disk: '0MB',
    on_battery: true,
  };
  const lines = Object.entries({ ...lenient, ...settings }).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
  return `[default]\n${lines.join('\n')}\n${more}`;
}

export interface AgentOptions {
  name?: string;
  slots?: number;
  pools?: string[];
  /** True unless the test is about presence, windows or load. */
  dedicated?: boolean;
  args?: string[];
  /** A command that runs the agent. */
  under?: string[];
  env?: RunOptions['env'];
  /** Without this, a link is made for it. */
  link?: string;
  /** The state to wait for; `false` waits for none. */
  until?: 'connected' | false;
}

export class TestGrid {
  readonly dir = tempDir();
  readonly dataDir = join(this.dir, 'grid');
  readonly #started: Running[] = [];
  readonly #serveArgs: string[];
  #agents = 0;
  coordinator!: Running;
  /** Where the grid is kept, if in PostgreSQL. */
  databaseUrl: string | undefined;
  address = '127.0.0.1:0';
  link!: string;
  /** The HTTP API, as the admin. */
  api!: Endpoint;

  constructor(serveArgs: string[]) {
    this.#serveArgs = serveArgs;
    onTestFailed(() => {
      for (const { child, stderr } of this.#started)
        console.error(`--- ${child.spawnargs.slice(2, 5).join(' ')}\n${stderr.slice(-3000)}`);
    });
    onTestFinished(async () => {
      this.api?.close();
      await Promise.all(this.#started.map((running) => running.kill()));
    });
  }

  /** Starts the coordinator, or starts it again on the same folder and port. */
  async serve() {
    this.databaseUrl ??= await databaseOfRun();
    this.coordinator = this.start(['serve', '--data', this.dataDir, '--listen', this.address, ...this.#serveArgs], {
      env: { IDLEGRID_DATABASE: this.databaseUrl },
    });
    await this.coordinator.says(/is listening/);
    await this.coordinator.says(/"leading"/);
    this.link = readFileSync(join(this.dataDir, 'admin.link'), 'utf8').trim();
    this.address = parseLink(this.link).addresses[0]!;
    this.api?.close();
    this.api = new Endpoint(parseLink(this.link));
  }

  /** Starts `idlegrid` in the grid's folder, as the admin. */
  start(args: string[], options: RunOptions = {}) {
    return this.spawn([process.execPath, idlegridBin, ...args], {
      ...options,
      env: { IDLEGRID_LINK: this.link, ...options.env },
    });
  }

  /** Runs `idlegrid` to its end. */
  run(args: string[], options?: RunOptions) {
    return this.start(args, options).ended;
  }

  /** Starts `idlegrid` on a terminal, whose keys are the child's standard input. It needs `script`. */
  startOnTerminal(words: string) {
    const env = { IDLEGRID_LINK: this.link, TERM: 'xterm', SHELL: '/bin/sh', NODE: process.execPath, BIN: idlegridBin };
    const command = `exec "$NODE" "$BIN" ${words}`;
    return this.spawn(['script', '--quiet', '--return', '--command', command, '/dev/null'], { env, input: false });
  }

  spawn(command: string[], options: RunOptions = {}) {
    const env = {
      XDG_CONFIG_HOME: join(this.dir, 'config'),
      XDG_CACHE_HOME: join(this.dir, 'cache'),
      IDLEGRID_DATABASE: undefined,
      ...options.env,
    };
    const running = new Running(command, { cwd: this.dir, ...options, env });
    this.#started.push(running);
    return running;
  }

  async createLink(token: Partial<Body<'createToken'>> & Pick<Body<'createToken'>, 'role'>) {
    return (await this.api.call('createToken', { body: { pools: [], many: false, ...token } })).link;
  }

  /** A request that no client of ours would make. */
  async send(method: string, path: string, token: string | undefined, body?: string | Buffer) {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const outgoing = request(`https://${this.address}${path}`, { method, headers, rejectUnauthorized: false });
    const [response] = await once(outgoing.on('error', () => {}).end(body), 'response');
    return { status: response.statusCode as number, text: Buffer.concat(await response.toArray()).toString() };
  }

  applyPolicy(text: string) {
    return this.api.call('applyPolicy', { body: { text } });
  }

  /** The same name starts the same agent again, on its own folder. */
  async startAgent(options: AgentOptions = {}) {
    const {
      name = `pc-${++this.#agents}`,
      slots = 1,
      pools = [],
      dedicated = true,
      args = [],
      env,
      until = 'connected',
    } = options;
    const dataDir = join(this.dir, `agent ${name}`);
    const enrolled = (await this.agent(name)) !== undefined;
    const link = options.link ?? (enrolled ? undefined : await this.createLink({ role: 'agent', pools }));
    const flags = [...(link ? ['--join', link] : []), ...(dedicated ? ['--dedicated'] : []), ...args];
    const command = [
      ...(options.under ?? []),
      process.execPath,
      agentBin,
      'run',
      '--data',
      dataDir,
      '--name',
      name,
      '--slots',
      String(slots),
      ...flags,
    ];
    const running = Object.assign(this.spawn(command, { env }), { name, dataDir });
    if (until) await expect.poll(async () => (await this.agent(name))?.sandbox ?? null).not.toBeNull();
    return running;
  }

  async agent(name: string) {
    return (await this.api.call('listAgents', {})).find((agent) => agent.name === name);
  }

  job(id: string) {
    return this.api.call('getJob', { id });
  }

  /** Submits with `idlegrid run --detach`, and gives the job's id. */
  async submit(args: string[]) {
    const { status, stdout, stderr } = await this.run(['run', '--detach', ...args]);
    expect(status, stderr).toBe(0);
    return stdout.trim();
  }

  /** Writes a file in the grid's folder, and gives its path. */
  write(name: string, content: string | Buffer) {
    writeFileSync(join(this.dir, name), content);
    return join(this.dir, name);
  }

  read(name: string) {
    return readFileSync(join(this.dir, name), 'utf8');
  }
}

export async function startGrid({ policy = testPolicy(), serveArgs = [] as string[] } = {}) {
  const grid = new TestGrid(serveArgs);
  await grid.serve();
  await grid.applyPolicy(policy);
  return grid;
}
