import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { allPids, numberIn, readTable, statOf } from '../proc.ts';
import { openSandbox } from './index.ts';

const MB = 2 ** 20;
const defaults = { files: [], env: {}, memoryBytes: 256 * MB, scratchBytes: 8 * MB, network: false };

/** A sandbox whose runner is the given script. Tests that are not about priority should not wait behind other tests. */
async function open(level, { dedicated = true, dir = tempDir() } = {}) {
  const script = join(dir, 'runner.mjs');
  const dataDir = join(dir, "agent's data");
  mkdirSync(dataDir, { recursive: true });
  const runtime = { executable: process.execPath, files: [script], args: (options) => [...options, script] };
  writeFileSync(script, '');
  const sandbox = await openSandbox(dataDir, runtime, console.warn, { dedicated });
  onTestFinished(() => sandbox.close());
  const shell = (command, rest = {}) => sandbox.start({ ...defaults, level, start: { command }, ...rest });
  const node = (source, rest = {}) => {
    writeFileSync(script, source);
    return sandbox.start({ ...defaults, level, start: { runner: { nodeOptions: [] } }, ...rest });
  };
  return { sandbox, shell, node, dir, dataDir };
}

async function finish(starting, input = '') {
  const tree = await starting;
  tree.stdin.end(input);
  const [stdout, stderr, ending] = await Promise.all([text(tree.stdout), text(tree.stderr), tree.ended]);
  return { stdout, stderr, ...ending };
}

/** `sleep` for a time that no other test uses, by which its processes can be found from outside. */
function sleeper() {
  const seconds = `600.${process.pid}${Math.floor(Math.random() * 1e9)}`;
  const isOne = (pid) => readTable(`/proc/${pid}/cmdline`) === `sleep\0${seconds}\0`;
  return { command: `sleep ${seconds}`, pids: () => allPids().filter(isOne) };
}

/** A child, and a daemon that has left both its session and its parent. */
const withDaemon = ({ command }) => `(setsid ${command} &); ${command} & wait`;

const isStopped = (pid) => statOf(pid)?.stopped;
/** A shell in vfork(2) cannot stop: it waits, in state D, for its stopped child. */
const standsStill = (pid) => /^State:\s+[TD]/m.test(readTable(`/proc/${pid}/status`));

function anyLevel(level) {
  test('a frozen tree stands still, though it forks and sends SIGCONT, and then goes on where it was', async () => {
    const { shell } = await open(level);
    const [sleep, mark] = [sleeper(), `mark${Math.random()}`];
    const forking = `while :; do /bin/true; kill -CONT $$; done`;
    const tree = await shell(`: ${mark}; (setsid ${sleep.command} &); ${forking} & echo; read word; echo $word`);
    const pids = () =>
      allPids().filter((pid) => readTable(`/proc/${pid}/cmdline`).startsWith(`/bin/sh\0-c\0: ${mark}`));
    await once(tree.stdout, 'data');
    await expect.poll(sleep.pids).toHaveLength(1);
    await expect.poll(() => tree.memoryBytes()).toBeGreaterThan(0);
    for (let round = 0; round < 3; round++) {
      tree.freeze();
      await expect.poll(() => tree.wantsCpu(), { interval: 5 }).toBe(false);
      tree.freeze();
      await expect
        .poll(() => new Set([...pids(), ...sleep.pids()].map(standsStill)), { interval: 5 })
        .toEqual(new Set([true]));
      const frozenMs = tree.cpuMs();
      tree.thaw();
      expect(sleep.pids().map(isStopped)).toEqual([false]);
      await expect.poll(() => tree.cpuMs(), { interval: 5 }).toBeGreaterThan(frozenMs);
    }
    expect(await finish(tree, 'whole\n')).toMatchObject({ stdout: 'whole\n', status: 0 });
  });

  test('a frozen tree is not searched while it stands still, and shows its core time when it runs', async () => {
    const { node } = await open(level);
    const tree = await node('process.on("SIGCONT", () => { for (;;); }); process.stdin.resume(); console.log();');
    await once(tree.stdout, 'data');
    const reads = () => numberIn(readTable('/proc/thread-self/io'), 'syscr');
    const readsOfLook = () => {
      const before = reads();
      tree.cpuMs();
      return reads() - before;
    };
    const searchReads = readsOfLook();
    tree.freeze();
    await expect.poll(readsOfLook, { interval: 5 }).toBeLessThan(searchReads / 3);
    const frozenMs = tree.cpuMs();
    const pid = tree.pids().at(-1);
    const ownMs = statOf(pid).cpuMs;
    process.kill(pid, 'SIGCONT');
    await expect.poll(() => statOf(pid).cpuMs, { interval: 5 }).toBeGreaterThan(ownMs + 30);
    expect(tree.cpuMs()).toBeGreaterThan(frozenMs + 30);
  });

  test('a thaw leaves stopped what the task had stopped, and a frozen tree can be killed', async () => {
    const { shell, sandbox } = await open(level);
    const sleep = sleeper();
    const tree = await shell(`${sleep.command} & read go; kill -STOP $!; read never`);
    await expect.poll(sleep.pids).toHaveLength(1);
    tree.stdin.write('\n');
    await expect.poll(() => sleep.pids().map(isStopped)).toEqual([true]);
    tree.freeze();
    tree.thaw();
    expect(sleep.pids().map(isStopped)).toEqual([true]);
    tree.freeze();
    tree.kill();
    await tree.ended;
    expect([sleep.pids(), sandbox.usage().memoryBytes]).toEqual([[], 0]);
  });

  test('passes input, output, errors, variables and the exit status', async () => {
    const { shell } = await open(level);
    const run = shell('cat; echo "$WORD" >/dev/stderr; exit 7', { env: { WORD: `it's $HOME é` } });
    const input = 'a line\n'.repeat(100_000);
    expect(await finish(run, input)).toEqual({ stdout: input, stderr: `it's $HOME é\n`, status: 7 });
  });

  test('a program may open /dev/stdin after its input has ended', async () => {
    const { shell } = await open(level);
    expect(await finish(shell('read first; cat; cat /dev/stdin; echo $first'), 'one\n')).toMatchObject({
      stdout: 'one\n',
    });
  });

  test('names the signal that ended it', async () => {
    const { shell } = await open(level);
    expect(await finish(shell('kill -SEGV $$'))).toMatchObject({ status: 'SIGSEGV' });
  });

  test('holds a thousand files, with sub-folders and programs', async () => {
    const { shell, dir } = await open(level);
    const source = join(dir, 'source');
    writeFileSync(source, '#!/bin/sh\nfind . -type f | wc -l\n', { mode: 0o755 });
    const files = Array.from({ length: 1000 }, (_, index) => ({ name: `set ${index % 7}/é${index}`, source }));
    const run = shell('"./set 0/é0" && echo beside >"set 1/new" && cat "set 1/new"', { files });
    expect(await finish(run)).toEqual({ stdout: '1000\nbeside\n', stderr: '', status: 0 });
  });

  test('a runner cannot change its files, read outside them, or see our variables', async () => {
    const { node, dir, dataDir } = await open(level);
    const [source, credential] = [join(dir, 'asset'), join(dataDir, 'credential')];
    writeFileSync(source, 'original');
    writeFileSync(credential, 'secret');
    const run = node(
      `import fs from 'node:fs';
       const can = (act) => { try { act(); return true; } catch { return false; } };
       console.log(JSON.stringify({
         asset: fs.readFileSync('asset', 'utf8'),
         scratch: can(() => fs.writeFileSync('note', '')),
         credential: can(() => fs.readFileSync(${JSON.stringify(credential)})),
         home: can(() => fs.readdirSync(${JSON.stringify(homedir())})),
         variable: 'VITEST' in process.env,
       }));
       can(() => fs.chmodSync('asset', 0o666));
       can(() => fs.writeFileSync('asset', 'changed'));`,
      { files: [{ name: 'asset', source }] },
    );
    const seen = JSON.parse((await finish(run)).stdout);
    expect(seen).toEqual({ asset: 'original', scratch: true, credential: false, home: false, variable: false });
    expect(readFileSync(source, 'utf8')).toBe('original');
  });

  test('a runner reaches a listener only with network', async () => {
    const { node } = await open(level);
    const { port } = await listen({ host: '127.0.0.1', port: 0 });
    const source = connectScript({ host: 'localhost', port });
    expect((await finish(node(source))).stdout).toBe('refused\n');
    expect((await finish(node(source, { network: true }))).stdout).toBe('connected\n');
  });

  test('kill ends grandchildren that left their session, and no other tree', async () => {
    const { shell } = await open(level);
    const [doomed, spared] = [sleeper(), sleeper()];
    const tree = await shell(withDaemon(doomed));
    await shell(withDaemon(spared));
    await expect.poll(() => [...doomed.pids(), ...spared.pids()]).toHaveLength(4);
    tree.kill();
    expect(await tree.ended).toEqual({ status: 'SIGKILL' });
    expect(doomed.pids()).toEqual([]);
    expect(spared.pids()).toHaveLength(2);
  });

  test('kill works at any moment of the start', async () => {
    const { shell } = await open(level);
    const sleep = sleeper();
    for (let delayMs = 0; delayMs < 30; delayMs += 2) {
      const tree = await shell(sleep.command);
      setTimeout(() => tree.kill(), delayMs);
      await finish(tree);
    }
    expect(sleep.pids()).toEqual([]);
  });

  test('what a program leaves running ends with it', async () => {
    const { shell } = await open(level);
    const sleep = sleeper();
    const tree = await shell(`(setsid ${sleep.command} &); read go`);
    await expect.poll(sleep.pids).toHaveLength(1);
    expect(await finish(tree, '\n')).toMatchObject({ status: 0 });
    expect(sleep.pids()).toEqual([]);
  });

  test.for([false, true])(
    'nothing outlives an agent killed with SIGKILL, frozen or not (%s), and the next start sweeps its folders',
    async (isFrozen) => {
      const dir = tempDir();
      const dataDir = join(dir, "agent's data");
      mkdirSync(dataDir);
      const sleep = sleeper();
      const agent = spawn(process.execPath, [
        '--input-type=module',
        '--eval',
        `import { openSandbox } from ${JSON.stringify(join(import.meta.dirname, 'index.ts'))};
       const runtime = { executable: process.execPath, files: [], args: () => [] };
       const sandbox = await openSandbox(${JSON.stringify(dataDir)}, runtime, console.warn, { dedicated: true });
       const tree = await sandbox.start(${JSON.stringify({ ...defaults, level, start: { command: withDaemon(sleep) } })});
       process.stdin.on('data', () => tree.freeze());`,
      ]);
      onTestFinished(() => void agent.kill('SIGKILL'));
      await expect.poll(sleep.pids).toHaveLength(2);
      if (isFrozen) {
        agent.stdin.write('freeze');
        await expect.poll(() => sleep.pids().map(isStopped)).toEqual([true, true]);
      }
      agent.kill('SIGKILL');
      await expect.poll(sleep.pids).toEqual([]);

      expect(readdirSync(join(dataDir, 'trees'))).toHaveLength(1);
      await open(level, { dir });
      expect(readdirSync(dataDir)).toEqual([]);
    },
  );

  test('a keeper that is killed takes its trees along, and is replaced', async () => {
    const { shell } = await open(level);
    const sleep = sleeper();
    const tree = await shell(sleep.command);
    await expect.poll(sleep.pids).toHaveLength(1);
    process.kill(statOf(sleep.pids()[0]).session, 'SIGKILL');
    expect(await tree.ended).toEqual({ status: 'SIGKILL' });
    await expect.poll(sleep.pids).toEqual([]);
    expect(await finish(shell('echo again'))).toMatchObject({ stdout: 'again\n' });
  });

  test('the memory limit holds for the whole tree, and the memory is freed', async () => {
    const { shell, sandbox } = await open(level);
    const hold40MB = 'dd if=/dev/zero bs=40M count=1 | sleep 600';
    const tree = await shell(`${hold40MB} & read go; ${hold40MB} & wait`, { memoryBytes: 64 * MB });
    await expect.poll(() => sandbox.usage().memoryBytes).toBeGreaterThan(40 * MB);
    expect(await finish(tree, '\n')).toMatchObject({ status: 'SIGKILL', exceeded: 'memory' });
    expect(sandbox.usage().memoryBytes).toBe(0);
  });

  test("Node's own program is not charged to a runner", async () => {
    const { node, sandbox } = await open(level);
    const tree = await node('console.log(process.memoryUsage.rss()); process.stdin.resume();');
    const residentBytes = Number(await once(tree.stdout, 'data'));
    await expect.poll(() => sandbox.usage().memoryBytes).toBeGreaterThan(4 * MB);
    expect(sandbox.usage().memoryBytes).toBeLessThan(residentBytes / 2);
  });

  test('pages that forked processes share count once', async () => {
    const { shell, sandbox } = await open(level);
    const command =
      'big=$(yes | head -c 10000000); for n in 1 2 3 4 5 6 7 8 9; do (sleep 600; :) & done; echo; read go';
    const tree = await shell(command, { memoryBytes: 80 * MB });
    await once(tree.stdout, 'data');
    // Only a fresh look at the tree changes this figure.
    const before = sandbox.usage().memoryBytes;
    await expect.poll(() => sandbox.usage().memoryBytes).not.toBe(before);
    tree.stdin.end('\n');
    expect(await tree.ended).toEqual({ status: 0 });
  });

  test('a full scratch folder ends the tree, and the folder goes', async () => {
    const { shell, dataDir } = await open(level);
    const run = shell('head -c 5M /dev/zero >a; head -c 5M /dev/zero >"$TMPDIR/b"; sleep 600');
    expect(await finish(run)).toMatchObject({ exceeded: 'scratch' });
    await expect.poll(() => readdirSync(join(dataDir, 'trees'))).toEqual([]);
  });

  test('the disk is an empty folder that is neither scratch space nor memory, and goes with the tree', async () => {
    const { node, dataDir } = await open(level);
    const source = `import fs from 'node:fs';
      const { IDLEGRID_DISK, TMPDIR } = process.env;
      const found = fs.readdirSync(IDLEGRID_DISK);
      const block = Buffer.alloc(2 ** 20);
      for (const dir of [IDLEGRID_DISK, TMPDIR]) for (let n = 0; n < 48; n++) fs.appendFileSync(dir + '/big', block);
      console.log(found);
      process.stdin.resume();`;
    const tree = await node(source, { diskBytes: 128 * MB, memoryBytes: 40 * MB });
    expect(String(await once(tree.stdout, 'data'))).toBe('[]\n');
    expect(Number.parseInt(String(execFileSync('du', ['-sm', dataDir])))).toBeGreaterThanOrEqual(96);
    expect(await finish(tree)).toMatchObject({ status: 0 });
    await expect.poll(() => readdirSync(join(dataDir, 'trees'))).toEqual([]);
  });

  test.each([
    ['files', 'head -c 1500K /dev/zero >a; head -c 1500K /dev/zero >"$TMPDIR/b"'],
    ['small files', 'head -c 600 /dev/zero | split -b 1'],
    ['a deleted file that is open', 'exec 3>a; rm a; head -c 10M /dev/zero >&3'],
    ['a closed folder', 'mkdir a; exec 3>a/b; chmod 0 a; head -c 10M /dev/zero >&3'],
  ])('a disk that is filled with %s ends the tree', async (_, fill) => {
    const { shell } = await open(level);
    const run = shell(`cd "$IDLEGRID_DISK"; ${fill}; sleep 600`, { diskBytes: 2 * MB });
    expect(await finish(run)).toMatchObject({ exceeded: 'disk' });
  });

  test('files that have gone, and what links lead to, take no room on the disk', async () => {
    const { shell } = await open(level);
    const churn = 'for n in $(seq 10); do mkdir a; head -c 2M /dev/zero | split -b 100K - a/; rm -r a; done';
    const run = shell(`cd "$IDLEGRID_DISK"; ln -s /usr usr; ${churn}`, { diskBytes: 8 * MB });
    expect(await finish(run)).toEqual({ stdout: '', stderr: '', status: 0 });
  });

  test("a runner that starts programs gives them the job's zone, and they end with it", async () => {
    const { node } = await open(level);
    const sleep = sleeper();
    const source = `import { execFileSync, spawn } from 'node:child_process';
      spawn('setsid', ['--fork', ...${JSON.stringify(sleep.command.split(' '))}], { stdio: 'ignore' });
      execFileSync('perl', ['-e', 'print scalar localtime 0'], { stdio: 'inherit' });
      process.stdin.resume();`;
    const tree = await node(source, { startsPrograms: true, region: { timezone: 'Asia/Tokyo', locale: 'ja-JP' } });
    await expect.poll(sleep.pids).toHaveLength(1);
    expect(await finish(tree)).toEqual({ stdout: 'Thu Jan  1 09:00:00 1970', stderr: '', status: 0 });
    expect(sleep.pids()).toEqual([]);
  });

  test('usage counts the core time of short-lived and of killed children', async () => {
    const { shell, sandbox } = await open(level);
    const burn = `sh -c 'until read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat; [ $((user + system)) -ge 5 ]; do :; done; echo; $0'`;
    for (let count = 0; count < 4; count++) await finish(shell(`${burn} true`));
    expect(sandbox.usage().cpuMs).toBeGreaterThanOrEqual(200);

    const before = sandbox.usage().cpuMs;
    const tree = await shell(`${burn} 'sleep 600' & wait`);
    await once(tree.stdout, 'data');
    tree.kill();
    await tree.ended;
    expect(sandbox.usage().cpuMs - before).toBeGreaterThanOrEqual(50);
    expect(sandbox.usage().cpuMs - before).toBeLessThan(before);
  });

  test('every process has the lowest priority, in a new session too', async () => {
    const { shell } = await open(level, { dedicated: false });
    const sleep = sleeper();
    await shell(withDaemon(sleep));
    await expect.poll(sleep.pids).toHaveLength(2);
    for (const pid of sleep.pids()) {
      expect(String(execFileSync('chrt', ['-p', String(pid)]))).toContain('SCHED_IDLE');
      expect(String(execFileSync('ionice', ['-p', String(pid)]))).toBe('idle\n');
      expect(readTable(`/proc/${pid}/oom_score_adj`)).toBe('1000\n');
      if (existsSync('/proc/self/autogroup'))
        await expect.poll(() => readTable(`/proc/${pid}/autogroup`)).toContain('nice 19');
    }
    expect(readTable('/proc/self/autogroup')).not.toContain('nice 19');
  });

  test.each(['../escape', '/etc/passwd', 'a\0--bind'])('refuses the file name %j', async (name) => {
    const { shell } = await open(level);
    await expect(shell('true', { files: [{ name, source: process.execPath }] })).rejects.toThrow(/relative path|NUL/);
  });
}

async function listen(address) {
  const server = createServer((connection) => connection.destroy()).listen(address);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return server.address();
}

function connectScript(address) {
  return `import { connect } from 'node:net';
    import { once } from 'node:events';
    try { await once(connect(${JSON.stringify(address)}), 'connect'); console.log('connected'); }
    catch { console.log('refused'); }
    process.exit();`;
}

describe.runIf(process.platform === 'linux')('the basic level', () => anyLevel('basic'));

describeNeeding(['bwrap'], 'the full sandbox', () => {
  anyLevel('full');

  test("tells a task nothing of the PC's name or users, and still finds the system's programs", async () => {
    const { shell } = await open('full');
    const { stdout } = await finish(
      shell(`uname -n; id -un; cat /etc/passwd | wc -l; awk 'BEGIN { print "awk" }'; ls /etc`),
    );
    expect(stdout).toMatch(/^idlegrid\ntask\n1\nawk\n/);
    expect(stdout.split('\n')).not.toContain(hostname());
    expect(stdout).not.toMatch(/machine-id|shadow|resolv.conf/);
  });

  test('a task gets only the variables that it is meant to', async () => {
    const { shell } = await open('full');
    const { stdout } = await finish(shell('env | cut -d= -f1 | grep -vxE "_|SHLVL" | sort', { env: { WORD: '' } }));
    expect(stdout).toBe('HOME\nLANG\nPATH\nPWD\nTMPDIR\nWORD\n');
  });

  test('a task can write only to its scratch space', async () => {
    const { shell } = await open('full');
    const places = '/ /dev /etc /usr /idlegrid /tmp /dev/shm /var/tmp';
    const { stdout } = await finish(shell(`for dir in ${places}; do touch $dir/new && stat -fc "$dir %b" $dir/; done`));
    const blocks = (8 * MB) / Number(execFileSync('getconf', ['PAGESIZE']));
    expect(stdout).toBe(`/tmp ${blocks}\n/dev/shm ${blocks}\n/var/tmp ${blocks}\n`);
  });

  test('scratch space counts as memory', async () => {
    const { shell } = await open('full');
    const run = shell('head -c 48M /dev/zero >big; sleep 600', { memoryBytes: 32 * MB, scratchBytes: 64 * MB });
    expect(await finish(run)).toMatchObject({ exceeded: 'memory' });
  });

  test("with network, the PC's abstract sockets stay out of reach and child processes still work", async () => {
    const { node } = await open('full');
    const path = `\0idlegrid-test-${process.pid}`;
    await listen({ path });
    const source = connectScript({ path });
    expect(String(execFileSync(process.execPath, ['--input-type=module', '--eval', source]))).toBe('connected\n');
    const withChild = `import { execSync } from 'node:child_process'; process.stdout.write(execSync('echo child'));${source}`;
    expect((await finish(node(withChild, { network: true }))).stdout).toBe('child\nrefused\n');
  });

  test('a task has no terminal, and cannot raise its priority or make namespaces', async () => {
    const { shell } = await open('full');
    const attempts = [
      'ionice -c 2 true',
      'echo 0 >/proc/self/autogroup',
      'echo 0 >/proc/self/oom_score_adj',
      'unshare -U true',
      'dmesg -S',
    ];
    const command = `${attempts.map((attempt) => `${attempt} && echo '${attempt}';`).join(' ')} cut -d' ' -f7 /proc/self/stat`;
    expect((await finish(shell(command))).stdout).toBe('0\n');
  });

  test('the number of threads is bounded', async () => {
    const { node } = await open('full');
    const source = `import { execSync } from 'node:child_process';
      process.env.UV_THREADPOOL_SIZE = '1024';
      execSync(\`\${process.execPath} -e "fs.stat('.', () => setTimeout(() => {}, 600000))"\`);`;
    const { exceeded, stderr } = await finish(node(source, { memoryBytes: 1024 * MB }));
    // The kernel refuses the thread, unless the user is root; then the agent ends the tree.
    expect(exceeded ?? stderr).toMatch(/^processes$|Abort/);
  });
});

describe.runIf(process.platform === 'linux')('a bubblewrap that is too old', () => {
  test('gets a remedy', async () => {
    const dir = tempDir();
    writeFileSync(join(dir, 'bwrap'), '#!/bin/sh\necho "bwrap: Unknown option --ro-bind-try" >&2; exit 1');
    chmodSync(join(dir, 'bwrap'), 0o755);
    const { PATH } = process.env;
    onTestFinished(() => void (process.env.PATH = PATH));
    process.env.PATH = `${dir}:${PATH}`;
    const { shell, sandbox } = await open('full');
    expect(sandbox.remedy((await finish(shell('true'))).stderr)).toContain('0.4 or later');
  });
});
