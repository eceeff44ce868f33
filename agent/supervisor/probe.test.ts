import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeNeeding } from '../../test/support/needs.ts';
import { tempDir } from '../../test/support/temp-dir.ts';
import { examine } from '../desk/doctor.ts';
import { loadPlatform } from '../platform/index.ts';
import { scriptRuntime } from '../script-runtime.ts';
import { ProbeRecord } from './probe-record.ts';
import { prove } from './probe.ts';

/** `weaken` stands between the probe and the real sandbox. */
async function weakened(weaken, ladder) {
  const dir = tempDir();
  const real = await (await loadPlatform()).openSandbox(dir, scriptRuntime(), () => {}, { dedicated: true });
  onTestFinished(() => real.close());
  const start = (asked) => real.start(asked.level === 'full' ? { ...asked, ...weaken(asked, dir) } : asked);
  const trial = { dataDir: dir, signal: new AbortController().signal };
  return { sandbox: { start, ladder, remedy: () => 'Mend it.' }, trial };
}

async function probe(weaken, ladder) {
  const { sandbox, trial } = await weakened(weaken, ladder);
  const proof = await prove(sandbox, trial);
  expect(readdirSync(trial.dataDir).filter((name) => name.startsWith('idlegrid-probe'))).toEqual([]);
  return proof;
}

const basicWith = (option) => ({ level: 'basic', start: { runner: { nodeOptions: [option] } } });

describeNeeding(['bwrap'], 'the full sandbox', () => {
  test('holds', async () =>
    expect(await probe(() => ({}))).toMatchObject({ level: 'full', failures: [], refused: [] }));
});

test.each([
  ["read the agent's folder", (_, dir) => basicWith(`--allow-fs-read=${dir}`)],
  ['write outside its scratch space', (_, dir) => basicWith(`--allow-fs-write=${dir}`)],
  ['reach the network', () => ({ level: 'basic', network: true })],
  [
    "see the agent's environment",
    ({ env }) => ({
      level: 'basic',
      env: { ...env, [Object.keys(process.env).find((name) => name.startsWith('IDLEGRID_PROBE'))]: '1' },
    }),
  ],
])('a sandbox in which a task could %s fails', async (leak, weaken) => {
  expect(await probe(weaken)).toMatchObject({ level: 'basic', problem: `a task could ${leak}`, remedy: 'Mend it.' });
});

test('a sandbox that does not start fails with what it printed', async () => {
  const proof = await probe(() => ({ level: 'basic', start: { command: 'echo not permitted >&2; exit 1' } }));
  expect(proof).toMatchObject({ level: 'basic', problem: 'not permitted' });
});

test('what it printed is the same on every PC with that fault, and names no login', async () => {
  const said = (dir) => `#  node[$$]: cannot open ${dir}/trees/0\n\n(node:$$) nor ${homedir()}/node`;
  const proof = await probe((_, dir) => ({ level: 'basic', start: { command: `echo "${said(dir)}" >&2` } }));
  expect(proof.problem).toBe('# node: cannot open DATA/trees/0 (node) nor ~/node');
});

const [holding, leaking] = [{ level: 'basic' }, { level: 'basic', network: true }];
const dying = { level: 'basic', start: { command: 'exit 9' } };
const sandboxLines = async (proof, sandbox) =>
  (await examine({ proof, sandbox, more: {} })).filter(({ name }) => name === 'sandbox');

test('the first rung that passes the test is taken, and doctor names each', async () => {
  const ways = { dying, leaking, holding, untried: dying };
  const proof = await probe(({ rung }) => ways[rung], { rungs: Object.keys(ways) });
  expect(proof).toMatchObject({ level: 'full', rung: 'holding' });
  expect((await sandboxLines(proof, 'full')).map(({ detail }) => detail)).toEqual([
    'passed over rung "dying": the runner gave no answer (9)',
    'passed over rung "leaking": a task could reach the network',
    expect.stringMatching(/^rung "holding": a task can reach none/),
    expect.stringContaining("does not let them open the null device, or look at the drive's root"),
  ]);
});

test('where no rung passes there is no full sandbox, and each failure has its line and remedy', async () => {
  const ways = { dying, leaking };
  const proof = await probe(({ rung }) => ways[rung], { rungs: Object.keys(ways) });
  expect(proof).toMatchObject({
    level: 'basic',
    problem: 'the runner gave no answer (9); a task could reach the network',
  });
  expect(await sandboxLines(proof, 'none')).toMatchObject([0, 1].map(() => ({ ok: false, remedy: 'Mend it.' })));
});

/** No interface has this loopback address, so it passes for another machine's. */
async function startOtherMachine() {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(0, '127.0.0.2'), 'listening');
  onTestFinished(() => void server.close());
  return server;
}

test.for([
  ['a link that also has an address of this PC, as docker0 gives both', ['127.0.0.1', '127.0.0.2'], false, true],
  ['a coordinator that only the proxy reaches', ['[::ffff:127.0.0.3]'], true, true],
  ['a coordinator on this PC', ['127.0.0.1', 'localhost'], false, false],
])('another machine is tried where there is one: %s', async ([, hosts, hasProxy, triedOutside]) => {
  const { port } = (await startOtherMachine()).address();
  for (const name of ['no_proxy', 'NO_PROXY', 'HTTPS_PROXY']) vi.stubEnv(name, undefined);
  vi.stubEnv('https_proxy', hasProxy ? `127.0.0.2:${port}` : undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { sandbox, trial } = await weakened(() => holding);
  const record = new ProbeRecord(sandbox, trial, () => {});
  onTestFinished(() => record.close());
  await record.prove();
  await record.beforeConnecting(hosts.map((host) => `${host}:${port}`));
  expect(record.proof).toMatchObject({ level: 'full', triedOutside });
});

test('a sandbox that held is given up where a task gets out, and not where a probe merely dies', async () => {
  const coordinator = await startOtherMachine();
  let [way, settled] = [holding, undefined];
  const { sandbox, trial } = await weakened(() => way, { rungs: ['only'], settleOn: (rung) => (settled = rung) });
  const record = new ProbeRecord(sandbox, trial, () => {});
  onTestFinished(() => record.close());
  await record.prove();
  way = dying;
  await record.prove();
  expect([record.proof.level, settled]).toEqual(['full', 'only']);

  way = leaking;
  await record.beforeConnecting([`127.0.0.2:${coordinator.address().port}`]);
  expect(record.proof).toMatchObject({ level: 'basic', problem: 'a task could reach another machine' });

  // With the coordinator away, a probe cannot show that the way to it is closed again.
  coordinator.close();
  way = holding;
  expect((await record.prove()).level).toBe('full');
  expect(record.proof.level).toBe('basic');
});
