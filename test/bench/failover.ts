// How soon work resumes when the leader, or its database, fails in the middle of a job.
import { randomInt } from 'node:crypto';
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { Grid } from '@idlegrid/sdk';
import { startPostgres } from '../support/postgres.ts';
import { agentBin, idlegridBin, Running } from '../support/processes.ts';

const agents = 3;
const policy = '[default]\nkeep_free_memory = "0MB"\nkeep_free_disk = "0MB"\non_battery = true';
const task = 'export default (n: number) => new Promise((done) => setTimeout(done, 50, n));';

/** It needs PostgreSQL, and takes about 45 s a round. */
export async function benchFailover({ rounds = 5 } = {}) {
  using work = mkdtempDisposableSync(join(tmpdir(), 'idlegrid-failover-'));
  await using stack = new AsyncDisposableStack();
  const server = stack.adopt(await startPostgres(), (started) => started.remove());
  const url = await server.freshDatabase();
  const start = (bin: string, args: string[], env = {}) =>
    stack.adopt(new Running([process.execPath, bin, ...args], { cwd: work.path, env }), (each) =>
      each.kill().then(() => {}),
    );

  const network = `127.${randomInt(1, 255)}.${randomInt(256)}`;
  const addresses = [`${network}.1:17443`, `${network}.2:17443`];
  const coordinators = new Map<string, Running>();
  async function serve(address: string) {
    const flags = ['--data', address, '--listen', address, '--advertise', addresses.join(), '--database', url];
    await coordinators
      .set(address, start(idlegridBin, ['serve', ...flags]))
      .get(address)!
      .says(/is listening/);
  }
  for (const address of addresses) await serve(address);
  const link = readFileSync(join(work.path, addresses[0]!, 'admin.link'), 'utf8').trim();
  const grid = stack.use(await Grid.connect(link));
  await grid.request('applyPolicy', { body: { text: policy } });
  for (let number = 0; number < agents; number++) {
    const invitation = await grid.request('createToken', { body: { role: 'agent', pools: [], many: false } });
    const flags = ['--join', invitation.link, '--data', `pc${number}`, '--name', `pc${number}`, '--slots', '1'];
    start(agentBin, ['run', '--dedicated', ...flags]);
  }
  writeFileSync(join(work.path, 'task.ts'), task);
  const submit = start(idlegridBin, ['run', 'task.ts', '--range', '1..200000', '--detach'], { IDLEGRID_LINK: link });
  const job = grid.job((await submit.ended).stdout.trim());
  let heardDone = 0;
  job.on('progress', ({ done }) => (heardDone = done)).on('error', () => {});

  async function storedByAgent() {
    const rows = await server.sql(url, 'select agent, sum(count) as records from pieces group by agent');
    return new Map(rows.map(({ agent, records }) => [agent, Number(records)]));
  }
  async function untilResumed() {
    await pause(200); // For a commit that was on its way.
    const before = await storedByAgent();
    const doneBefore = before.values().reduce((sum, records) => sum + records, 0);
    for (;;) {
      await pause(100);
      const moved = [...(await storedByAgent())].filter(([agent, records]) => records > (before.get(agent) ?? 0));
      if (moved.length === agents && heardDone > doneBefore) return;
    }
  }
  await untilResumed();

  const signal = (name: NodeJS.Signals) => (leader: Running) => leader.signal(name);
  const faults = {
    'the leader is stopped': signal('SIGTERM'),
    'the leader is killed': signal('SIGKILL'),
    'the leader is frozen': signal('SIGSTOP'),
    'the database crashes and starts again': () => server.restart('crash'),
  };
  console.log(`Until each of ${agents} agents has a new outcome stored and a client has heard (target 15 s)`);
  for (const [name, cause] of Object.entries(faults)) {
    const seconds: number[] = [];
    for (let round = 0; round < rounds; round++) {
      await pause(2000 + randomInt(5000)); // So that the fault falls anywhere between two heartbeats.
      const [address, leader] = [...coordinators].find(([, { stderr }]) =>
        /"leading"(?![^]*lost the lead)/.test(stderr),
      )!;
      const faultMs = performance.now();
      await cause(leader);
      await untilResumed();
      seconds.push((performance.now() - faultMs) / 1000);
      if (name.includes('database')) continue;
      await leader.kill();
      await serve(address);
    }
    seconds.sort((a, b) => a - b);
    console.log(
      `  ${name}: median ${seconds[rounds >> 1]!.toFixed(1)} s, worst of ${rounds} ${seconds.at(-1)!.toFixed(1)} s`,
    );
  }
}
