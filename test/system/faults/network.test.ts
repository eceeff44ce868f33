// A server and a PC in network namespaces of their own, joined by one cable. No packet can leave them.
import { expect, test } from 'vitest';
import { TestGrid, testPolicy } from '../../support/grid.ts';
import { agentBin, idlegridBin } from '../../support/processes.ts';
import { writeSlowJob } from './slow-job.ts';

async function startOffice() {
  const grid = new TestGrid([]);
  const env: Record<string, string> = {};
  async function namespace() {
    const holder = grid.spawn(['unshare', '--net', 'sh', '-c', 'echo ready; exec cat'], { input: false });
    await holder.says(/ready/);
    const start = (...command: string[]) =>
      grid.spawn(['nsenter', '--target', String(holder.pid), '--net', ...command], { env });
    async function run(...command: string[]) {
      const { status, stdout, stderr } = await start(...command).ended;
      expect(status, stderr).toBe(0);
      return stdout.trim();
    }
    return { pid: holder.pid, start, run, shell: (script: string) => run('sh', '-ec', script) };
  }
  const [server, pc] = [await namespace(), await namespace()];
  const plug = (number: number) =>
    `ip link set lo up; ip address add 10.9.0.${number}/24 dev cable; ip link set cable up`;
  await server.shell(`ip link add cable type veth peer name cable netns ${pc.pid}; ${plug(1)}`);
  await pc.shell(plug(2));

  await server
    .start(process.execPath, idlegridBin, 'serve', '--data', 'grid', '--listen', '10.9.0.1:7443')
    .says(/is listening/);
  env.IDLEGRID_LINK = grid.read('grid/admin.link').trim();
  const idlegrid = (...args: string[]) => server.run(process.execPath, idlegridBin, ...args);
  await idlegrid('policy', 'apply', grid.write('policy.toml', testPolicy()));
  const link = await idlegrid('token', 'create', '--role', 'agent');
  const agent = pc.start(
    process.execPath,
    agentBin,
    'run',
    '--join',
    link,
    '--data',
    'pc',
    '--slots',
    '1',
    '--dedicated',
  );
  await agent.says(/Ready for work/);
  const list = async (what: string) => JSON.parse(await idlegrid(what, '--json'))[0];
  return {
    grid,
    server,
    pc,
    agent,
    list,
    run: (args: string[]) => server.start(process.execPath, idlegridBin, ...args),
  };
}

const patiently = { interval: 1000 };

test('a partition that drops every packet is noticed by both sides, and heals', async () => {
  const { grid, server, list, run } = await startOffice();
  const job = writeSlowJob(grid, 4000, 2);
  const running = run(job.args);
  await expect.poll(async () => (await list('jobs'))?.done, patiently).toBeGreaterThan(0);

  const dropAll = (hook: string) => `add chain inet cut ${hook} { type filter hook ${hook} priority 0; }`;
  await server.run(
    'nft',
    `add table inet cut; ${dropAll('input')}; ${dropAll('output')}; add rule inet cut input iifname cable drop; add rule inet cut output oifname cable drop`,
  );
  await expect.poll(async () => (await list('agents')).state, patiently).toBe('offline');
  expect(await list('jobs')).toMatchObject({ state: 'waiting', agents: 0 });
  await server.run('nft', 'delete table inet cut');
  await job.expectWhole(running.ended);
});

test('a slow link is not taken for a dead one', async () => {
  const { grid, pc, agent, run } = await startOffice();
  // One result takes about 20 s to cross, which is longer than either side bears silence.
  await pc.shell('tc qdisc add dev cable root tbf rate 1mbit burst 16kb latency 400ms');
  grid.write(
    'task.ts',
    `import { createHash } from 'node:crypto';\nexport default () => createHash('shake256', { outputLength: 2.4e6 }).digest('base64');`,
  );
  const { status, stderr } = await run(['run', 'task.ts', '--range', '1..1', '--output', 'out.txt']).ended;
  expect(status, stderr).toBe(0);
  expect(grid.read('out.txt')).toHaveLength(3_200_001);
  expect(agent.stderr.match(/Connected as/g)).toHaveLength(1);
});
