import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { join } from 'node:path';
import { formatLink, parseLink } from '@idlegrid/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { startDesktop } from '../../support/desktop.ts';
import { startGrid, testPolicy } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { agentBin } from '../../support/processes.ts';

const command = (grid, ...args) => grid.spawn([process.execPath, agentBin, ...args]);
const desk = async (grid, agent, ...args) =>
  JSON.parse((await command(grid, ...args, '--data', agent.dataDir, '--json').ended).stdout);
const stateOf = (grid, id) => expect.poll(async () => (await grid.job(id)).state);
const reasonOf = (grid, { name }) => expect.poll(async () => (await grid.agent(name)).reason);

function submit(grid, source, records, ...args) {
  return grid.submit([grid.write('task.ts', source), '--range', `1..${records}`, ...args]);
}

/** A job whose one record never ends, once an agent is working on it. */
async function occupy(grid, body = 'new Promise(() => {})') {
  const id = await submit(grid, `export default () => (console.log('begun'), ${body})`, 1, '--retries', '0');
  await expect.poll(() => grid.api.call('getLogs', { id })).not.toEqual([]);
  return id;
}

async function expectHandedBack(grid, id) {
  await expect.poll(() => grid.job(id)).toMatchObject({ state: 'waiting', chunks: [], rejected: 0 });
}

test('wrong usage exits 2, and never repeats a link', async () => {
  const grid = await startGrid();
  const run = (...args) => command(grid, 'run', '--dedicated', '--data', 'agent', ...args).ended;
  const { token } = parseLink(grid.link);
  const [none, cut, slots] = await Promise.all([run(), run('--join', grid.link.slice(3)), run('--slots', '0')]);
  expect(none).toMatchObject({ status: 2, stderr: expect.stringContaining('--join LINK') });
  expect(cut).toMatchObject({ status: 2, stderr: expect.stringContaining('not a whole link') });
  expect(cut.stderr).not.toContain(token);
  expect(slots).toMatchObject({ status: 2, stderr: expect.stringContaining('from 1 to 1024') });
  const otherGrid = formatLink({ ...parseLink(grid.link), pin: 'A'.repeat(43) });
  expect(await run('--join', otherGrid)).toMatchObject({ status: 1, stderr: expect.stringContaining("link's pin") });
});

describeNeeding(['bwrap'], 'an agent', () => {
  test('keeps no token, says when it is revoked, and joins again with a new link', async () => {
    const grid = await startGrid();
    const link = await grid.createLink({ role: 'agent' });
    const agent = await grid.startAgent({ link });
    const saved = readdirSync(agent.dataDir).filter((name) => name.endsWith('.json'));
    expect(saved).toContain('identity.json');
    for (const name of saved)
      expect(readFileSync(join(agent.dataDir, name), 'utf8')).not.toContain(parseLink(link).token);

    await grid.api.call('controlAgent', { name: agent.name, body: { action: 'revoke' } });
    expect(await agent.ended).toMatchObject({ status: 1, stderr: expect.stringContaining('needs a new link') });
    const again = await grid.startAgent({ name: agent.name, link: await grid.createLink({ role: 'agent' }) });
    await again.says(/Ready for work/);
  });

  test('as a service, waits for a link that works, and removes it once used', async () => {
    const grid = await startGrid();
    const agent = { dataDir: join(grid.dir, 'service') };
    const service = command(grid, 'run', '--dedicated', '--data', agent.dataDir, '--wait-for-link');
    await service.says(/has not joined/);
    expect(await desk(grid, agent, 'status')).toMatchObject({
      state: 'offline',
      reason: expect.stringContaining('has not joined'),
    });
    writeFileSync(join(agent.dataDir, 'link'), 'idlegrid://cut');
    await service.says(/not a whole link/);
    writeFileSync(join(agent.dataDir, 'link'), await grid.createLink({ role: 'agent' }));
    await service.says(/Ready for work/);
    expect(readdirSync(agent.dataDir)).not.toContain('link');
  });

  test('keeps outcomes that it made while the coordinator was away, even when it is killed', async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent();
    const slow = `export default async () => { console.log('begun'); await new Promise((go) => setTimeout(go, 4000)); return Date.now(); }`;
    const id = await submit(grid, slow, 1);
    await expect.poll(() => grid.api.call('getLogs', { id })).not.toEqual([]);
    await grid.coordinator.kill();
    const outbox = join(agent.dataDir, 'outbox');
    await expect.poll(() => readdirSync(outbox).some((name) => statSync(join(outbox, name)).size > 0)).toBe(true);
    // Paused, it cannot make the outcome a second time.
    await desk(grid, agent, 'pause');
    await agent.kill();
    const killedAt = Date.now();

    await grid.serve();
    await grid.startAgent({ name: agent.name });
    await stateOf(grid, id).toBe('done');
    await grid.run(['results', id, '--output', 'out.jsonl']);
    expect(Number(grid.read('out.jsonl'))).toBeLessThan(killedAt);
    await expect.poll(() => readdirSync(outbox)).toEqual([]);
  });

  test('fetches code and files once, and again where the cache is damaged', async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent();
    grid.write('big.txt', 'x'.repeat(2_500_000));
    grid.write(
      'size.ts',
      `import { readFileSync as read } from 'node:fs'; export default () => read('big.txt').length`,
    );
    const run = async (param) => {
      await grid.run([
        'run',
        'size.ts',
        '--range',
        '1..1',
        '--file',
        'big.txt',
        '--param',
        param,
        '--output',
        'out.jsonl',
      ]);
      return grid.read('out.jsonl');
    };
    const cache = join(agent.dataDir, 'cache');
    const changes = () => readdirSync(cache).map((name) => statSync(join(cache, name)).ctimeMs);
    expect(await run('n=1')).toBe('2500000\n');
    const fetched = changes();
    expect([await run('n=2'), changes(), fetched.length]).toEqual(['2500000\n', fetched, 2]);
    for (const name of readdirSync(cache)) writeFileSync(join(cache, name), 'damaged');
    expect(await run('n=3')).toBe('2500000\n');
  });

  test('pauses at the desk, across a restart, and says what it is doing', async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent();
    const id = await occupy(grid);
    expect(await desk(grid, agent, 'status')).toMatchObject({ name: agent.name, state: 'working', chunks: 1 });
    const paused = await command(grid, 'pause', '2h', '--data', agent.dataDir).ended;
    expect(paused.stdout).toMatch(/^pc-1 is waiting: paused at the desk until .*\d\d:\d\d/);
    await expectHandedBack(grid, id);

    await agent.kill();
    await (await grid.startAgent({ name: agent.name })).says(/Waiting: paused at the desk/);
    await reasonOf(grid, agent).toMatch(/paused at the desk/);
    await desk(grid, agent, 'resume');
    await stateOf(grid, id).toBe('running');
  });

  test('doctor checks from inside the agent, and gives a remedy for what fails', async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent();
    const well = ['connection', 'clock', 'sandbox'].map((name) => expect.objectContaining({ name, ok: true }));
    expect(await desk(grid, agent, 'doctor')).toEqual(expect.arrayContaining(well));
    await grid.coordinator.kill();
    await agent.says(/nothing listens/);
    const { status, stdout } = await command(grid, 'doctor', '--data', agent.dataDir).ended;
    expect([status, stdout]).toEqual([
      1,
      expect.stringMatching(/FAIL +connection .*nothing listens.*\n +See that the coordinator runs/),
    ]);
  });

  test('from cron, exits after --max-chunks or when there is no work', async () => {
    const grid = await startGrid();
    const id = await submit(grid, 'export default (n) => n', 5000);
    const limited = await grid.startAgent({ args: ['--max-chunks', '1'], until: false });
    expect((await limited.ended).status).toBe(0);
    const { done } = await grid.job(id);
    expect(done > 0 && done < 5000).toBe(true);
    const draining = await grid.startAgent({ args: ['--exit-when-empty'], until: false });
    expect((await draining.ended).status).toBe(0);
    expect(await grid.job(id)).toMatchObject({ state: 'done', results: 5000 });
  });

  test('on SIGTERM hands its work back and exits', async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent();
    const id = await occupy(grid);
    expect((await agent.kill('SIGTERM')).status).toBe(0);
    expect(await grid.job(id)).toMatchObject({ state: 'waiting', chunks: [], rejected: 0 });
  });

  test('yields when free memory is under the floor', async () => {
    const grid = await startGrid();
    const agent = await grid.startAgent();
    const id = await occupy(grid);
    await grid.applyPolicy(testPolicy({ keep_free_memory: `${Math.ceil(totalmem() / 2 ** 20)}MB` }));
    await reasonOf(grid, agent).toMatch(/low on memory/);
    await expectHandedBack(grid, id);
  });
});

describeNeeding(['bwrap', 'Xvfb', 'xdotool'], 'an agent on a desktop', () => {
  test("yields to another program's load", async () => {
    const [grid, desktop] = await Promise.all([startGrid(), startDesktop()]);
    onTestFinished(() => desktop.stop());
    const agent = await grid.startAgent({ dedicated: false, env: desktop.env });
    const id = await occupy(grid);
    await grid.applyPolicy(testPolicy({ max_other_cpu: '1%' }));
    grid.spawn([process.execPath, '-e', 'for (const end = Date.now() + 20_000; Date.now() < end; );']);
    await reasonOf(grid, agent).toMatch(/busy with other programs/);
    await expectHandedBack(grid, id);
  });
});
