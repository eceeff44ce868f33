// The person at the desk comes first: a real coordinator and agent, a real X server, and a mock of logind.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { familyOf, readTable } from '../../../agent/platform/linux/proc.ts';
import { noDesktop, startDesktop } from '../../support/desktop.ts';
import { startGrid, testPolicy } from '../../support/grid.ts';
import { logindPrograms, startLogind } from '../../support/logind.ts';
import { describeNeeding } from '../../support/needs.ts';
import { agentBin } from '../../support/processes.ts';

const policy = testPolicy({ idle_after: '1s' });
/** One record that never ends and may not fail once. One of its two sleepers leaves the process group and its parent. */
const endless = ['--range', '1..1', '--retries', '0', '--exec', '(setsid sleep 1000 &); sleep 1000'];

async function use(starting) {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

const descendantsOf = (root) =>
  familyOf(root)
    .map(({ pid }) => pid)
    .slice(1);
// A process that has ended has no command line, even before it is reaped.
const commandOf = (pid) => readTable(`/proc/${pid}/cmdline`);
const allEnd = (pids) => expect.poll(() => pids.map(commandOf).filter(Boolean)).toEqual([]);
const reasonOf = async (grid, { name }) => (await grid.agent(name)).reason;

/** Waits for the endless record to run, and gives every process that the agent has started for tasks. */
async function working(agent) {
  const sleepers = () => descendantsOf(agent.pid).filter((pid) => commandOf(pid).startsWith('sleep\0'));
  await expect.poll(sleepers).toHaveLength(2);
  return descendantsOf(agent.pid).filter((pid) => /sleep.1000|runner/.test(commandOf(pid)));
}

async function expectUncharged(grid, job) {
  await expect.poll(() => grid.job(job)).toMatchObject({ rejected: 0, chunks: [{ started: true, attempt: 1 }] });
}

describeNeeding(['bwrap', 'Xvfb', 'xdotool', ...logindPrograms], 'at the desk', () => {
  test(
    'twenty inputs each stop every runner, lose no finished record and use no retry',
    { timeout: 240_000 },
    async () => {
      const [grid, desktop] = await Promise.all([startGrid({ policy }), use(startDesktop())]);
      const agent = await grid.startAgent({ dedicated: false, slots: 2, env: desktop.env });
      const long = await grid.submit([...endless, '--priority', '1']);
      grid.write('slow.ts', 'export default (n) => new Promise((done) => setTimeout(done, 20, n));');
      const many = await grid.submit(['slow.ts', '--range', '1..100000', '--retries', '0']);
      const done = async () => (await grid.job(many)).done;

      let kept = 0;
      for (let round = 0; round < 20; round++) {
        if (round % 4 === 0) await expect.poll(done).toBeGreaterThan(kept);
        const runners = await working(agent);
        const before = await done();
        await desktop.touch();
        await allEnd(runners);
        kept = await done();
        expect(kept).toBeGreaterThanOrEqual(before);
      }
      await expectUncharged(grid, long);
      await expect.poll(done).toBeGreaterThan(kept);
      expect(await grid.job(many)).toMatchObject({ rejected: 0 });

      const runners = await working(agent);
      await agent.kill('SIGKILL');
      await allEnd(runners);
    },
  );

  test('a login says why it holds work back, and yields through its helper', async () => {
    const [grid, desktop, logind] = await Promise.all([startGrid({ policy }), use(startDesktop()), use(startLogind())]);
    const runtimeDir = join(grid.dir, 'run');
    mkdirSync(runtimeDir);
    const env = { ...noDesktop, ...logind.env, RUNTIME_DIRECTORY: runtimeDir };
    const agent = await grid.startAgent({ dedicated: false, env });
    const job = await grid.submit(endless);
    const withNobodyThere = await working(agent);

    await logind.login('1');
    await allEnd(withNobodyThere);
    await expect.poll(() => reasonOf(grid, agent)).toMatch(/in use.*no helper/);
    expect(JSON.stringify(await grid.agent(agent.name))).not.toContain('secret-name');

    grid.spawn([process.execPath, agentBin, 'helper', runtimeDir], { env: desktop.env });
    const runners = await working(agent);
    await desktop.touch();
    await allEnd(runners);
    await expectUncharged(grid, job);

    await logind.configure({ BlockInhibited: 'idle' });
    await expect.poll(() => grid.agent(agent.name)).toMatchObject({ state: 'waiting', reason: 'in use', chunks: 0 });
  });

  test('the PC is kept awake only while there is work, and hands it back before sleep', async () => {
    const [grid, logind] = await Promise.all([startGrid({ policy }), use(startLogind())]);
    await logind.configure({ IdleAction: 'suspend' });
    const agent = await grid.startAgent({ dedicated: false, env: { ...noDesktop, ...logind.env } });
    const locks = () => expect.poll(() => logind.locks());
    await locks().toEqual(['delay sleep']);
    const job = await grid.submit(endless);
    const runners = await working(agent);
    await locks().toContain('block sleep');

    await logind.prepareFor('Sleep', true);
    await locks().not.toContain('delay sleep');
    expect(runners.filter(commandOf)).toEqual([]);
    await expect.poll(() => grid.job(job)).toMatchObject({ chunks: [] });
    expect(await reasonOf(grid, agent)).toMatch(/sleep/);
    await logind.prepareFor('Sleep', false);
    await expectUncharged(grid, job);

    // Whoever has just woken the PC must be able to put it to sleep again.
    await grid.applyPolicy(testPolicy({ idle_after: '1h' }));
    await expect.poll(() => reasonOf(grid, agent)).toBe('in use');
    await locks().toEqual(['delay sleep']);
    await grid.applyPolicy(policy);
    await locks().toContain('block sleep');
    await grid.run(['cancel', job]);
    await locks().toEqual(['delay sleep']);

    await logind.refuseLocks();
    await grid.submit(endless);
    await expect.poll(async () => (await grid.agent(agent.name)).warnings.join()).toMatch(/cannot keep this PC awake/);
  });

  test('a corrected clock stalls nothing, and a window that closes is a yield', async () => {
    const window = '[[default.window]]\nfrom = "09:00"\nto = "17:00"\n';
    const [grid, logind] = await Promise.all([
      startGrid({ policy: testPolicy({ timezone: 'UTC' }, window) }),
      use(startLogind()),
    ]);
    // The agent's calendar shows the hour that is written in a file.
    const clock = grid.write(
      'clock.mjs',
      `import { readFileSync } from 'node:fs';
      const now = Date.now;
      const hour = () => Number(readFileSync(new URL('hour', import.meta.url), 'utf8').trim() || 12);
      Date.now = () => now() - (now() % 86_400_000) + hour() * 3_600_000 + performance.now();`,
    );
    const setHour = (hour) => grid.write('hour', String(hour));
    setHour(16);
    const env = { ...noDesktop, ...logind.env, NODE_OPTIONS: `--import=${pathToFileURL(clock).href}` };
    const agent = await grid.startAgent({ dedicated: false, env });
    const job = await grid.submit(endless);
    const runners = await working(agent);

    setHour(10);
    const status = await grid.spawn([process.execPath, agentBin, 'status', '--json', '--data', agent.dataDir]).ended;
    expect(JSON.parse(status.stdout)).toMatchObject({ state: 'working' });
    expect(runners.filter(commandOf)).toEqual(runners);

    setHour(17);
    await allEnd(runners);
    await expect.poll(() => reasonOf(grid, agent)).toMatch(/outside its window until .*09:00/);
    await expect.poll(() => logind.locks()).not.toContain('block sleep');
    setHour(9);
    await expectUncharged(grid, job);
  });
});
