// Two network namespaces, joined by one cable, are the whole office: no packet of this test can leave them.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testPolicy, TestGrid } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { agentBin, idlegridBin } from '../../support/processes.ts';

const mac = '02:00:00:00:00:02';
const mayMakeNamespaces = spawnSync('unshare', ['--map-root-user', '--net', 'true']).status === 0;

describeNeeding(['bwrap', 'ip', 'unshare', 'nsenter'], 'wake-on-LAN', () => {
  test.runIf(mayMakeNamespaces || process.env.CI)('a neighbour wakes a sleeping PC that has work waiting', async () => {
    const grid = new TestGrid([]);
    async function namespace(...maker) {
      const holder = grid.spawn([...maker, '--net', 'sh', '-c', 'echo ready; exec cat'], { input: false });
      await holder.says(/ready/);
      return {
        pid: holder.pid,
        enter: ['nsenter', '--target', String(holder.pid), '--user', '--net', '--preserve-credentials'],
      };
    }
    const hall = await namespace('unshare', '--map-root-user');
    const desk = await namespace(...hall.enter, 'unshare');
    const env = {};
    const start = (place, ...command) => grid.spawn([...place.enter, ...command], { env });
    async function run(place, ...command) {
      const { status, stdout, stderr } = await start(place, ...command).ended;
      expect(status, stderr).toBe(0);
      return stdout.trim();
    }
    const plug = (name, cidr) => `ip link set lo up && ip address add ${cidr} dev ${name} && ip link set ${name} up`;
    await run(
      hall,
      'sh',
      '-c',
      `ip link add hall type veth peer name desk address ${mac} netns ${desk.pid} && ${plug('hall', '10.9.0.1/24')}`,
    );
    await run(desk, 'sh', '-c', plug('desk', '10.9.0.2/24'));

    await start(hall, process.execPath, idlegridBin, 'serve', '--data', 'grid', '--listen', '10.9.0.1:7443').says(
      /is listening/,
    );
    env.IDLEGRID_LINK = grid.read(join('grid', 'admin.link')).trim();
    const idlegrid = (...args) => run(hall, process.execPath, idlegridBin, ...args);
    await idlegrid('policy', 'apply', grid.write('policy.toml', testPolicy({}, '[pool.night]\nwake_on_lan = true')));
    async function startAgent(place, pool) {
      const link = await idlegrid('token', 'create', '--role', 'agent', '--pool', pool);
      const agent = start(
        place,
        process.execPath,
        agentBin,
        'run',
        '--join',
        link,
        '--data',
        pool,
        '--name',
        pool,
        '--dedicated',
      );
      await agent.says(/Connected as/);
      return agent;
    }
    const [sleeper] = await Promise.all([startAgent(desk, 'night'), startAgent(hall, 'day')]);
    await sleeper.kill('SIGTERM');

    const listen = `require('dgram').createSocket('udp4').on('message', (packet, { address }) => console.log('heard', address, packet.toString('hex'))).bind(9, () => console.log('bound'))`;
    const card = start(desk, process.execPath, '-e', listen);
    await card.says(/bound/);
    await idlegrid(
      'run',
      grid.write('task.ts', 'export default (n) => n'),
      '--range',
      '1..1',
      '--pool',
      'night',
      '--detach',
    );
    const [, from, packet] = await card.says(/heard (\S+) (\w+)\n/);
    expect([from, packet]).toEqual(['10.9.0.1', 'ffffffffffff' + '020000000002'.repeat(16)]);
  });
});
