// Wine has no AppContainer and enforces no limit, so what the sandbox asks for is tested against a stand-in.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join, toNamespacedPath } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FakeWindows, userSid } from '../../../../test/support/fake-win32.ts';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { serviceSid } from '../service/names.ts';
import * as c from '@idlegrid/windows/constants';
import * as structs from '@idlegrid/windows/structs';
import { openSandbox } from './index.ts';

vi.mock('@idlegrid/windows/library', () => import('../../../../test/support/fake-win32.ts'));

const runtime = {
  executable: 'C:\\Program Files\\node.exe',
  files: ['C:\\runner.js'],
  args: (options) => [...options, 'C:\\runner.js'],
};
const unexpectedError = 1450;
const variableOf = ({ environment }, name) =>
  environment.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);

async function open(options, prepare = (_windows, _dir) => {}) {
  const windows = new FakeWindows();
  const dir = tempDir();
  windows.profilesDir = tempDir();
  writeFileSync(join(dir, 'cached'), 'code');
  prepare(windows, dir);
  const sandbox = await openSandbox(dir, runtime, () => {}, options);
  onTestFinished(() => sandbox.close());
  const opening = windows.calls.splice(0);
  const start = async (confinement = {}) => {
    const tree = await sandbox.start({
      level: 'full',
      start: { runner: { nodeOptions: [] } },
      files: [{ name: 'lib/task.mjs', source: join(dir, 'cached') }],
      env: {},
      memoryBytes: 2 ** 29,
      scratchBytes: 2 ** 20,
      network: false,
      ...confinement,
    });
    for (const stream of [tree.stdin, tree.stdout, tree.stderr]) stream.resume();
    return { tree, child: windows.processes.at(-1) };
  };
  const closeAndExpectNothingLeft = async () => {
    await sandbox.close();
    await expect.poll(() => [...windows.held.values()].map(({ text }) => text), { interval: 1 }).toEqual([]);
    expect(windows.processes.filter(({ status }) => status === undefined)).toEqual([]);
    expect(windows.containers).toEqual(new Set());
    expect(readdirSync(join(dir, 'trees'))).toEqual([]);
  };
  return { windows, opening, dir, sandbox, start, closeAndExpectNothingLeft };
}

test('a runner is born in a container with no capabilities, and in a job that it cannot outlive or leave', async () => {
  const { start, closeAndExpectNothingLeft } = await open();
  const { child } = await start({ files: [] });
  expect(child).toMatchObject({ container: expect.stringMatching(/^S-1-15-2-idlegrid\.\w+\.0$/), capabilities: [] });
  expect(child.streams).toHaveLength(3);
  expect(child.flags & c.IDLE_PRIORITY_CLASS).not.toBe(0);
  expect(child.commandLine).toBe(
    '"C:\\Program Files\\node.exe" --preserve-symlinks --preserve-symlinks-main C:\\runner.js',
  );
  expect(child.job.limits).toMatchObject({
    JobMemoryLimit: 2 ** 29,
    BasicLimitInformation: { LimitFlags: 0x2628, ActiveProcessLimit: 128, PriorityClass: c.IDLE_PRIORITY_CLASS },
  });
  await closeAndExpectNothingLeft();
});

test('only a tree that may use the network gets its capabilities, and no two trees share a container', async () => {
  const { start, closeAndExpectNothingLeft } = await open();
  const [{ child: online }, { child: offline }] = [
    await start({ network: true, files: [] }),
    await start({ files: [] }),
  ];
  expect([online.capabilities, offline.capabilities]).toEqual([['S-1-15-3-1', 'S-1-15-3-3'], []]);
  expect(online.container).not.toBe(offline.container);
  await closeAndExpectNothingLeft();
});

test("the container may change its folder and only read its files, and gets none of the agent's secrets", async () => {
  vi.stubEnv('IDLEGRID_LINK', 'secret');
  const { windows, dir, start, closeAndExpectNothingLeft } = await open();
  const { child } = await start({ env: { Given: 'é' } });
  const link = join(child.folder, 'lib/task.mjs');
  expect(statSync(link).ino).toBe(statSync(join(dir, 'cached')).ino);
  expect(windows.access.get(toNamespacedPath(join(dir, 'trees/0/tmp')))).toContain(`0x1301bf;;;${child.container})`);
  expect(windows.access.get(toNamespacedPath(link))).toMatch(
    new RegExp(`^D:P\\(D;;0x6;;;WD\\).*0x1201a9;;;${child.capabilities[0]}\\)$`),
  );
  expect(child.environment).toContain('Given=é');
  expect(child.environment.join()).not.toContain('secret');
  await closeAndExpectNothingLeft();
});

test('a toolkit may be written only by the tree that fills it, and read only by its own tasks', async () => {
  const { windows, dir, start, closeAndExpectNothingLeft } = await open();
  const toolkit = (name) => ({ name, source: join(dir, name), path: ['.', 'bin'], env: { ROOT: '{toolkit}' } });
  const { child: filler } = await start({ files: [], fills: join(dir, 'one.part') });
  const { child: reader } = await start({ files: [], toolkits: [toolkit('one')] });
  const { child: stranger } = await start({ toolkits: [toolkit('other')] });
  const access = windows.access.get(toNamespacedPath(join(dir, 'one.part')));
  const rightsOf = ({ capabilities, container }) =>
    [...capabilities, container].flatMap((sid) => new RegExp(`(\\w+);;;${sid}\\)`).exec(access)?.[1] ?? []);
  expect([filler, reader, stranger].map(rightsOf)).toEqual([['0x1301bf'], ['0x1200a9'], []]);
  expect(variableOf(reader, 'PATH')).toBe([join(dir, 'one'), join(dir, 'one/bin'), process.env.PATH].join(delimiter));
  expect(variableOf(reader, 'ROOT')).toBe(join(dir, 'one'));
  await closeAndExpectNothingLeft();
});

test.each([
  [0, [0x2_0062, 0x2_00c7]],
  [1, []],
])('in session %i the container gets these rights to station and desktop: %j', async (sessionId, rights) => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  windows.sessionId = sessionId;
  const { child } = await start();
  expect(windows.granted.filter(({ sid }) => sid === child.container).map((entry) => entry.rights)).toEqual(rights);
  expect(child.desktop).toBeUndefined();
  await closeAndExpectNothingLeft();
});

test("lower rungs have one Low desktop on the agent's own station, and the last needs no profile", async () => {
  const { windows, sandbox, start, closeAndExpectNothingLeft } = await open();
  expect(sandbox.ladder.rungs).toEqual(['profile', 'private desktop', 'registered SID']);
  sandbox.ladder.settleOn('private desktop');
  const { child: second } = await start();
  const [station, desktop] = second.desktop.split('\\');
  expect(station).toBe('Service-0x0-3e5$');
  expect([...windows.held.values()].find(({ text }) => text === desktop).sddl).toContain('S:(ML;;NW;;;LW)');

  windows.failure = (name) => (name.includes('AppContainerProfile') ? unexpectedError : undefined);
  const { child: third } = await start({ rung: 'registered SID', files: [] });
  expect(third).toMatchObject({ desktop: second.desktop, container: expect.stringMatching(/\.1$/), capabilities: [] });
  expect(existsSync(join(variableOf(third, 'LOCALAPPDATA'), 'Packages', third.container.slice(9), 'AC/Temp'))).toBe(
    true,
  );
  windows.failure = () => undefined;
  await closeAndExpectNothingLeft();
});

test('a job is kept from the clipboard, the display, other desktops and logging off', async () => {
  expect((await (await open()).start()).child.job.uiLimits).toBe(0xd6);
});

test.each([1, 2])('where nesting fails at step %i, jobs go without UI limits', async (step) => {
  const { start, closeAndExpectNothingLeft } = await open({}, (windows) => {
    windows.failure = (name) => (name === 'AssignProcessToJobObject' && --step === 0 ? 50 : undefined);
  });
  expect((await start()).child.job.uiLimits).toBeUndefined();
  await closeAndExpectNothingLeft();
});

test("each new process of the job is let onto the fast cores, and a stranger's is left alone", async () => {
  const { windows, start } = await open();
  const { tree, child } = await start();
  child.job.messages.push([c.JOB_OBJECT_MSG_NEW_PROCESS, 12], [c.JOB_OBJECT_MSG_NEW_PROCESS, 8]);
  await expect.poll(() => child.job.messages).toEqual([]);
  const states = windows.argsOf('SetProcessInformation').map(([, , state]) => [...new Uint32Array(state.buffer)]);
  expect(states).toEqual([[1, 1, 0]]);
  child.job.messages.push(c.JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT);
  expect(await tree.ended).toMatchObject({ exceeded: 'processes' });
});

test("a local run's programs run outside a container, and its modules inside one", async () => {
  const { start } = await open({ dedicated: true, local: true });
  for (const asked of [{ start: { command: 'python a.py' } }, { startsPrograms: true }])
    expect((await start(asked)).child.container).toBeFalsy();
  expect((await start()).child.container).toBeTruthy();
});

describeNeeding(['python3'], 'Python in a container', () => {
  test('makes its temporary folders with the usual permissions', async () => {
    const { child } = await (await open()).start({ start: { command: 'python a.py' } });
    const script = 'import os, tempfile; os.umask(0); print(oct(os.stat(tempfile.mkdtemp()).st_mode))';
    const env = { ...process.env, PYTHONPATH: variableOf(child, 'PYTHONPATH'), TMPDIR: child.folder };
    expect(execFileSync('python3', ['-c', script], { env, encoding: 'utf8' })).toContain('777');
  });
});

test("a basic runner gets the permission model, and a token without the service's SID or privileges", async () => {
  const { windows, dir, start, closeAndExpectNothingLeft } = await open();
  const { child } = await start({ level: 'basic' });
  expect(child.token).toMatchObject({ flags: c.DISABLE_MAX_PRIVILEGE, disabled: serviceSid });
  expect(child.commandLine).toContain(
    `--permission --allow-fs-read=C:\\runner.js "--allow-fs-read=${join(dir, 'trees/0/tmp')}"`,
  );
  expect(child.commandLine).not.toContain('--allow-net');
  expect(windows.access.get(toNamespacedPath(join(dir, 'trees/0/tmp')))).toContain(`0x1301bf;;;${userSid})`);
  await closeAndExpectNothingLeft();
});

test.each([{ rung: 'profile' }, { rung: 'registered SID' }, { level: 'basic' }])(
  'with %j, whichever call fails, nothing runs and nothing is left',
  async (confinement) => {
    const clean = await open();
    await clean.start(confinement);
    const count = clean.windows.calls.findIndex(({ name }) => name.startsWith('CreateProcess')) + 1;
    await clean.closeAndExpectNothingLeft();
    expect(count).toBeGreaterThan(25);

    for (let failing = 1; failing <= count; failing++) {
      const { windows, start, closeAndExpectNothingLeft } = await open();
      windows.failure = () => (windows.calls.length === failing ? unexpectedError : undefined);
      await expect(start(confinement)).rejects.toThrow(
        `${clean.windows.calls[failing - 1].name} failed with error 1450`,
      );
      expect(windows.processes).toEqual([]);
      await closeAndExpectNothingLeft();
    }
  },
);

test('only a runner is given a zone by name, which other programs would misread', async () => {
  const { start } = await open();
  const region = { timezone: 'Asia/Tokyo', locale: 'ja-JP' };
  expect((await start({ region })).child.environment).toContain('TZ=Asia/Tokyo');
  const { environment } = (await start({ region, start: { command: 'python a.py' } })).child;
  expect([environment.join().includes('TZ='), environment.includes('PYTHONUTF8=1')]).toEqual([false, true]);
});

test('a tree wants a core where one of its own threads is ready, however long the list of threads', async () => {
  const { windows, start } = await open();
  const { tree } = await start();
  const [running, waiting] = [2, 5];
  const strangers = Array.from({ length: 300 }, (_, at) => [1000 + 4 * at, Array(30).fill(c.StateReady)]);
  const wantsCpu = (own) => {
    const entries = [...strangers, [8, own]].map(([id, states], at) => {
      const threads = structs.SYSTEM_THREAD_INFORMATION.encode(...states.map((ThreadState) => ({ ThreadState })));
      const name = Buffer.alloc(24);
      const size = structs.SYSTEM_PROCESS_INFORMATION.size + threads.length + name.length;
      const NextEntryOffset = at < strangers.length ? size : 0;
      const head = { NextEntryOffset, NumberOfThreads: states.length, UniqueProcessId: BigInt(id) };
      return Buffer.concat([structs.SYSTEM_PROCESS_INFORMATION.encode(head), threads, name]);
    });
    const list = Buffer.concat(entries);
    windows.answers.NtQuerySystemInformation = (_class, out, length, needed) => {
      needed.writeUInt32LE(list.length);
      return length < list.length ? c.STATUS_INFO_LENGTH_MISMATCH | 0 : void list.copy(out);
    };
    return tree.wantsCpu();
  };
  expect([wantsCpu([waiting, c.StateReady]), wantsCpu([waiting, running])]).toEqual([true, false]);
  windows.failure = (name) => (name === 'NtQuerySystemInformation' ? unexpectedError : undefined);
  expect(wantsCpu([c.StateReady])).toBe(false);
});

test("a freeze suspends each process once, a latecomer too, and never a stranger's", async () => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  const { tree } = await start();
  const [ids, stranger, suspensions] = [[8, 12], 12, {}];
  const count = (step) => (process) => {
    const { id } = windows.held.get(process);
    suspensions[id] = (suspensions[id] ?? 0) + step;
    if (!ids.includes(16)) ids.push(16);
  };
  const query = windows.answers.QueryInformationJobObject;
  Object.assign(windows.answers, {
    NtSuspendProcess: count(1),
    NtResumeProcess: count(-1),
    IsProcessInJob: (process, _job, out) => void out.writeUInt32LE(Number(windows.held.get(process).id !== stranger)),
    QueryInformationJobObject(job, kind, out) {
      if (kind !== c.JobObjectBasicProcessIdList) return query(job, kind, out);
      const list = structs.JOBOBJECT_BASIC_PROCESS_ID_LIST;
      list.encode({ NumberOfProcessIdsInList: ids.length }).copy(out);
      ids.forEach((id, at) => out.writeUInt32LE(id, list.offsetOf('ProcessIdList') + 8 * at));
    },
  });
  tree.freeze();
  expect(suspensions).toEqual({ 8: 1, 16: 1 });
  tree.freeze();
  tree.thaw();
  expect(suspensions).toEqual({ 8: 0, 16: 0 });
  tree.freeze();
  await closeAndExpectNothingLeft();
});

test('a tree that cannot be suspended is killed', async () => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  const { tree } = await start();
  windows.failure = (name) => (name === 'NtSuspendProcess' ? 0xc000_0022 | 0 : undefined);
  tree.freeze();
  expect(await tree.ended).toEqual({ status: 'SIGKILL' });
  await closeAndExpectNothingLeft();
});

test('a tree whose end cannot be awaited is killed', async () => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  windows.failure = (name) => (name === 'RegisterWaitForSingleObject' ? unexpectedError : undefined);
  const { tree } = await start();
  expect(await tree.ended).toEqual({ status: 'SIGKILL' });
  await closeAndExpectNothingLeft();
});

test("without the privilege to fix a job's priority, every other limit holds", async () => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  windows.failure = (name, [, kind, limits]) =>
    name === 'SetInformationJobObject' &&
    kind === c.JobObjectExtendedLimitInformation &&
    structs.JOBOBJECT_EXTENDED_LIMIT_INFORMATION.decode(limits).BasicLimitInformation.PriorityClass
      ? c.ERROR_PRIVILEGE_NOT_HELD
      : undefined;
  const { child } = await start();
  expect(child.job.limits.BasicLimitInformation.LimitFlags).toBe(0x2608);
  await closeAndExpectNothingLeft();
});

test('a kill ends the job before it returns, and lets the dying threads run', async () => {
  const { sandbox, start, closeAndExpectNothingLeft } = await open();
  const { tree, child } = await start();
  tree.kill();
  expect(child.status).toBeDefined();
  expect(child.job.limits.BasicLimitInformation.PriorityClass).toBe(c.NORMAL_PRIORITY_CLASS);
  expect(await tree.ended).toEqual({ status: 'SIGKILL' });
  await closeAndExpectNothingLeft();
  tree.kill();
  expect(sandbox.usage()).toEqual({ memoryBytes: 0, cpuMs: 5 });
});

test('a tree that is refused memory is ended, and one that died of it is told apart from a crash', async () => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  const [lingering, dying, crashing] = [await start(), await start(), await start()];
  for (const { child } of [lingering, dying]) child.job.messages.push(6, c.JOB_OBJECT_MSG_JOB_MEMORY_LIMIT);
  for (const { child } of [dying, crashing]) windows.end(child, 0xc0000005);
  expect(await lingering.tree.ended).toEqual({ status: 'SIGKILL', exceeded: 'memory' });
  expect(await dying.tree.ended).toEqual({ status: 0xc0000005, exceeded: 'memory' });
  expect(await crashing.tree.ended).toEqual({ status: 0xc0000005 });
  await closeAndExpectNothingLeft();
});

test.each([
  ['one large file', ({ folder }) => writeFileSync(join(folder, 'big'), Buffer.alloc(2 ** 21))],
  [
    'many empty files',
    ({ folder }) => Array.from({ length: 300 }, (_, at) => writeFileSync(join(folder, `${at}`), '')),
  ],
  [
    "the container's own folder",
    ({ container }, windows) => writeFileSync(join(windows.folderOf(container), 'big'), Buffer.alloc(2 ** 21)),
  ],
])('the scratch quota counts %s', async (_, fill) => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  const { tree, child } = await start();
  fill(child, windows);
  expect(await tree.ended).toMatchObject({ exceeded: 'scratch' });
  await closeAndExpectNothingLeft();
});

const diskOf = (child) => variableOf(child, 'IDLEGRID_DISK');

test("room on the disk is an empty folder of the tree's own, with its own quota", async () => {
  const { windows, start, closeAndExpectNothingLeft } = await open();
  expect(diskOf((await start()).child)).toBeUndefined();
  const [within, past] = [await start({ diskBytes: 2 ** 22 }), await start({ diskBytes: 2 ** 20 })];
  for (const { child } of [within, past]) {
    expect(readdirSync(diskOf(child))).toEqual([]);
    expect(windows.access.get(toNamespacedPath(diskOf(child)))).toContain(`0x1301ff;;;${child.container})`);
    writeFileSync(join(diskOf(child), 'big'), Buffer.alloc(2 ** 21));
  }
  windows.end(within.child, 0);
  expect(await within.tree.ended).toEqual({ status: 0 });
  expect(await past.tree.ended).toEqual({ status: 'SIGKILL', exceeded: 'disk' });
  const { child } = await start({ level: 'basic', diskBytes: 1 });
  for (const right of ['read', 'write']) expect(child.commandLine).toContain(`--allow-fs-${right}=${diskOf(child)}`);
  await closeAndExpectNothingLeft();
});

test.each(['full', 'basic'])('a %s runner that starts programs is treated as a command is', async (level) => {
  vi.stubEnv('USERPROFILE', 'C:\\Users\\a');
  const { start } = await open();
  const { child: runner } = await start({ level, startsPrograms: true });
  const { child: command } = await start({ level, start: { command: 'a' } });
  const names = ({ environment }) => environment.map((entry) => entry.split('=')[0]);
  expect(names(runner)).toEqual(names(command));
  expect(runner.flags & (c.CREATE_NO_WINDOW | c.DETACHED_PROCESS)).toBe(c.CREATE_NO_WINDOW);
  expect(runner.commandLine).not.toContain('--permission');
});

test("the job's own files do not count against its quota", async () => {
  const { windows, start } = await open({}, (_, dir) => writeFileSync(join(dir, 'cached'), Buffer.alloc(2 ** 21)));
  const { tree, child } = await start();
  windows.end(child, 0);
  expect(await tree.ended).toEqual({ status: 0 });
});

test("a container that could not be deleted is no other job's, until a later try succeeds", async () => {
  const { windows, dir, start } = await open();
  const first = await start();
  writeFileSync(join(windows.folderOf(first.child.container), 'secret'), '');
  windows.failure = (name) => (name === 'DeleteAppContainerProfile' ? c.ERROR_ACCESS_DENIED : undefined);
  windows.end(first.child, 0);
  await expect.poll(() => windows.argsOf('DeleteAppContainerProfile')).not.toEqual([]);
  expect((await start()).child.container).not.toBe(first.child.container);
  windows.failure = () => undefined;
  await expect.poll(() => existsSync(join(dir, 'trees/0'))).toBe(false);
  expect((await start()).child.container).toBe(first.child.container);
  expect(readdirSync(windows.folderOf(first.child.container))).toEqual([]);
});

test('a series keeps its profile from tree to tree, while it leaves nothing there', async () => {
  const { windows, dir, start, closeAndExpectNothingLeft } = await open();
  const series = {};
  const first = await start({ series });
  windows.end(first.child, 0);
  await expect.poll(() => readdirSync(join(dir, 'trees/0'))).toEqual([]);
  expect((await start({ series: {} })).child.container).not.toBe(first.child.container);
  const second = await start({ series });
  expect(second.child.container).toBe(first.child.container);
  expect(windows.argsOf('CreateAppContainerProfile')).toHaveLength(2);

  writeFileSync(join(windows.folderOf(second.child.container), 'left'), '');
  windows.end(second.child, 0);
  await expect.poll(() => windows.argsOf('DeleteAppContainerProfile')).toHaveLength(1);
  await closeAndExpectNothingLeft();
});

test('what a crashed agent left is swept away', async () => {
  const { opening, dir } = await open({}, (_, dir) => mkdirSync(join(dir, 'trees/3/task'), { recursive: true }));
  expect(opening).toContainEqual({ name: 'DeleteAppContainerProfile', args: [expect.stringMatching(/\.3$/)] });
  expect(readdirSync(join(dir, 'trees'))).toEqual([]);
});

test.each(['../up', 'a:stream', 'NUL', 'dir/con.txt', 'a\\b'])('%s is refused as the name of a file', async (name) => {
  const { dir, start, closeAndExpectNothingLeft } = await open();
  await expect(start({ files: [{ name, source: join(dir, 'cached') }] })).rejects.toThrow('cannot name a file');
  await closeAndExpectNothingLeft();
});

test("a dedicated agent's trees run at normal priority", async () => {
  const { start, closeAndExpectNothingLeft } = await open({ dedicated: true });
  expect((await start()).child.job.limits.BasicLimitInformation.PriorityClass).toBe(c.NORMAL_PRIORITY_CLASS);
  await closeAndExpectNothingLeft();
});

test.each([true, false])('doctor finds out whether limits and commands work: %s', async (ok) => {
  const { windows, sandbox, closeAndExpectNothingLeft } = await open();
  const checks = sandbox.check();
  await expect.poll(() => windows.processes).toHaveLength(1);
  if (ok) windows.processes[0].job.messages.push(c.JOB_OBJECT_MSG_JOB_MEMORY_LIMIT);
  windows.processes[0].streams[0].resume();
  windows.end(windows.processes[0], 1);
  await expect.poll(() => windows.processes).toHaveLength(2);
  windows.processes[1].streams[1].write(ok ? 'written \r\n' : 'Access is denied.');
  windows.end(windows.processes[1], 0);
  await expect.poll(() => windows.processes).toHaveLength(3);
  windows.processes[2].streams[1].write(ok ? 'begun' : 'begun\nPermissionError');
  windows.end(windows.processes[2], ok ? 0 : 1);
  expect(await checks).toMatchObject([
    { name: 'memory limit', ok },
    { name: 'desk limits', ok: true },
    { name: 'programs', ok },
    { name: 'python', ok },
    { name: 'core limit', ok: true },
  ]);
  await closeAndExpectNothingLeft();
});

test("the policy's cores are shared out among the jobs as hard caps, which follow each change", async () => {
  const { windows, sandbox, start, closeAndExpectNothingLeft } = await open();
  const jobs = () => [...windows.held.values()].filter(({ text }) => text === 'job');
  const rates = () => jobs().map(({ cpuRate }) => cpuRate?.CpuRate);
  sandbox.limitCores(8);
  const { tree } = await start();
  expect(rates()).toEqual([undefined]);
  sandbox.limitCores(4);
  expect(jobs()[0].cpuRate).toEqual({ ControlFlags: 0x1 | 0x4, CpuRate: 5000 });
  const { child } = await start({ cores: 3 });
  expect([rates(), variableOf(child, 'NUMBER_OF_PROCESSORS')]).toEqual([[1250, 3750], '3']);
  tree.kill();
  expect(rates()).toEqual([10_000, 3750]);
  await expect.poll(rates).toEqual([5000]);
  sandbox.limitCores(8);
  expect(rates()).toEqual([10_000]);
  await closeAndExpectNothingLeft();
});

test('where Windows refuses caps, all jobs are kept on the same few processors', async () => {
  const { windows, sandbox, start, closeAndExpectNothingLeft } = await open();
  windows.failure = (name, [, kind]) =>
    name === 'SetInformationJobObject' && kind === c.JobObjectCpuRateControlInformation ? unexpectedError : undefined;
  const masks = () =>
    [...windows.held.values()]
      .flatMap(({ limits }) => limits?.BasicLimitInformation ?? [])
      .map(({ LimitFlags, Affinity }) => LimitFlags & c.JOB_OBJECT_LIMIT_AFFINITY && Number(Affinity));
  sandbox.limitCores(2);
  await start();
  await start();
  expect(masks()).toEqual([0b1000_1000, 0b1000_1000]);
  sandbox.limitCores(8);
  expect(masks()).toEqual([0, 0]);
  await closeAndExpectNothingLeft();
});

test('on a server with several groups of processors, a mask names only those that a group has', async () => {
  const { windows, sandbox, start } = await open();
  windows.groupProcessors = 4;
  windows.failure = (name, [, kind]) =>
    name === 'SetInformationJobObject' && kind === c.JobObjectCpuRateControlInformation ? unexpectedError : undefined;
  sandbox.limitCores(2);
  await start();
  const { limits } = windows.held.values().find((each) => each.limits);
  expect(Number(limits.BasicLimitInformation.Affinity)).toBe(0b1010);
});

test('a folder that an installer has since added to the PATH is on that of the next task', async () => {
  const { windows, sandbox, start } = await open();
  windows.registeredPath = String.raw`C:\Program Files\New Tool`;
  expect(variableOf((await start()).child, 'PATH').split(';')).toContain(windows.registeredPath);
  expect(sandbox.placesOf(['tool'])).toContain(windows.registeredPath);
});

test("a job's path never makes the agent look at a server or a device", async () => {
  const { sandbox } = await open();
  const paths = ['//server/share/tool', String.raw`/\server\share\tool`, '//./pipe/name/tool', 'C:/Tools/tool'];
  expect(sandbox.placesOf(paths).slice(sandbox.placesOf([]).length)).toEqual(['C:/Tools']);
});

test('scratch space that is on the disk shares its quota, and an input does not count', async () => {
  const { dir, start } = await open();
  const measured = [];
  const diskWatch = { extraBytes: 2 ** 21, onMeasured: (bytes) => measured.push(bytes) };
  const { tree } = await start({ diskBytes: 2 ** 22, isScratchOnDisk: true, diskWatch });
  for (const folder of ['tmp', 'disk']) writeFileSync(join(dir, 'trees/0', folder, 'a'), Buffer.alloc(3 * 2 ** 20));
  await expect.poll(() => measured.at(-1)).toBe(6 * 2 ** 20);
  writeFileSync(join(dir, 'trees/0/tmp/b'), 'one more');
  expect(await tree.ended).toMatchObject({ exceeded: 'disk' });
});
