import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir, uptime } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { noDesktop, run, startDesktop, startTerminal, stopProcess } from '../../../../test/support/desktop.ts';
import { logindPrograms, startLogind } from '../../../../test/support/logind.ts';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { eventually, it } from '../../../../test/support/side-by-side.ts';
import { Desktops } from '../power/desktops.ts';
import { helperSocketPath } from './helper-channel.ts';
import { watchPresence } from './index.ts';
import { Terminals } from './terminals.ts';

vi.mock('node:os', { spy: true });

const me = process.getuid();
const entry = JSON.stringify(new URL('index.ts', import.meta.url));

/** `told` is the fact as it stood at the last `onChange`: a change that nobody is told of does not count. */
async function watch(env) {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid é-'));
  chmodSync(dir, 0o755);
  const onChange = () => (watched.told = presence.read());
  const desktops = new Desktops();
  const presence = await watchPresence(
    dir,
    onChange,
    () => {},
    { ...noDesktop, RUNTIME_DIRECTORY: dir, ...env },
    desktops,
  );
  const watched = {
    dir,
    presence,
    desktops,
    told: presence.read(),
    reaches: (fact) => eventually(() => expect(watched.told).toEqual(fact)),
    failing: async () => (await presence.check()).filter(({ ok, remedy }) => !ok && remedy).map(({ name }) => name),
    stop() {
      presence.close();
      rmSync(dir, { recursive: true });
    },
  };
  return watched;
}

function startHelper(dir, env) {
  const program = `(await import(${entry})).helperCommand.run([process.argv[1]])`;
  const child = spawn(process.execPath, ['-e', program, dir], { env, stdio: 'ignore' });
  return { child, stop: () => stopProcess(child) };
}

/** Connects as a helper would, and says these lines. */
function say(dir, text, uid = me) {
  return eventually(async () => {
    const socket = connect(helperSocketPath(dir, uid)).on('error', () => {});
    await once(socket, 'connect');
    socket.write(text);
    return Object.assign(socket, {
      closing: new Promise((done) => socket.resume().on('close', done)),
      stop: () => socket.destroy(),
    });
  });
}

const idleFor = (least, most) => ({ idleMs: expect.toSatisfy((ms) => ms >= least && ms < most) });
const nobody = { idleMs: Infinity };
const idle = idleFor(1000, 600_000);
const justNow = idleFor(0, 1000);
const anHour = idleFor(3_000_000, 4_000_000);
const fault = (reason) => ({ inUse: expect.stringMatching(reason), fault: true });

describeNeeding(['Xvfb', 'xdotool', 'setfacl', ...logindPrograms], 'presence', () => {
  it("asks for logind's lock, which would refuse a person, only for a screen that may have a sleep timer", async ({
    use,
  }) => {
    const logind = await use(startLogind());
    const pc = await use(watch(logind.env));
    const needsLock = (needs) => eventually(() => expect(!pc.desktops.canAllKeepAwake).toBe(needs));
    await needsLock(false);
    await logind.login('c1', { Class: 'greeter', Service: 'gdm-launch-environment' });
    await needsLock(true);
    await logind.update('c1', { Service: 'sddm-greeter' });
    await needsLock(false);
    await logind.login('2');
    await needsLock(true);
  });

  it('hears a graphical login through its helper, which comes back after the agent and ends with it', async ({
    use,
  }) => {
    const [logind, desktop] = await Promise.all([use(startLogind()), use(startDesktop())]);
    const pc = await use(watch(logind.env));
    await pc.reaches(nobody);
    await logind.login('c7');
    await pc.reaches(fault(/no helper/));
    expect(await pc.failing()).toEqual(['Helpers']);
    expect(JSON.stringify([pc.told, await pc.presence.check()])).not.toMatch(/secret-name|c7/);

    const helper = await use(startHelper(pc.dir, { ...desktop.env, XDG_SESSION_ID: 'c7' }));
    await pc.reaches(idle);
    expect(await pc.failing()).toEqual([]);
    await Promise.all([pc.reaches({ idleMs: 0 }), desktop.touch()]);

    pc.presence.close();
    const restarted = await use(watch({ ...logind.env, RUNTIME_DIRECTORY: pc.dir }));
    await restarted.reaches(idle);

    await desktop.stop();
    expect(await once(helper.child, 'exit')).toEqual([0, null]);
    await logind.logout('c7');
    await restarted.reaches(nobody);
    expect(existsSync(helperSocketPath(pc.dir, me))).toBe(false);
  });

  it.for(['helper', 'display'])('counts a login whose %s is frozen as in use', async (frozen, { use }) => {
    const [logind, desktop] = await Promise.all([use(startLogind()), use(startDesktop())]);
    await logind.login('1');
    const pc = await use(watch(logind.env));
    const helper = await use(startHelper(pc.dir, desktop.env));
    await pc.reaches(idle);
    const child = frozen === 'helper' ? helper.child : desktop.server;
    child.kill('SIGSTOP');
    await pc.reaches(fault(/does not answer/));
    child.kill('SIGCONT');
    await pc.reaches(idle);
    await helper.stop();
    await pc.reaches(fault(/no helper/));
  });

  it('counts a logind that hangs or ends as in use, until it is back', async ({ use }) => {
    const logind = await use(startLogind());
    logind.service.kill('SIGSTOP');
    const pc = await use(watch(logind.env));
    expect(pc.told).toEqual(fault(/logind/));
    expect(await pc.failing()).toEqual(['Logins']);
    logind.service.kill('SIGCONT');
    await pc.reaches(nobody);
    await stopProcess(logind.service);
    await pc.reaches(fault(/logind/));
    await logind.restart();
    await pc.reaches(nobody);
  });

  it('leaves out login screens, cron jobs, lingering users and ended logins', async ({ use }) => {
    const logind = await use(startLogind());
    await logind.login('c1', { Class: 'greeter', IdleHint: true });
    await logind.login('2', { Class: 'background', Type: 'unspecified' });
    await logind.login('3', { Class: 'manager', Type: 'unspecified' });
    await logind.login('4', { State: 'closing' });
    const pc = await use(watch(logind.env));
    await pc.reaches(nobody);
    await logind.update('c1', { IdleHint: false });
    await pc.reaches(justNow);
  });

  it('takes an unlocking, a switch of user and a resume for input', async ({ use }) => {
    const [logind, terminal] = await Promise.all([use(startLogind()), use(startTerminal())]);
    for (const [id, arrive] of Object.entries({
      1: () => logind.update('1', { LockedHint: false }),
      2: () => logind.update('2', { Active: true }),
      3: () => logind.prepareFor('Sleep', false),
    })) {
      await logind.login(id, { Type: 'tty', TTY: terminal.name, LockedHint: true, Active: false });
      const pc = await use(watch(logind.env));
      await pc.reaches(anHour);
      await arrive();
      await pc.reaches(justNow);
    }
  });

  it("waits anew when a film ends, and counts logind's idle inhibitors too", async ({ use }) => {
    const logind = await use(startLogind());
    await logind.login('1');
    const pc = await use(watch(logind.env));
    const helper = await use(say(pc.dir, 'inhibited\n'));
    await pc.reaches({ inUse: expect.stringContaining('film') });
    helper.write('idle\n');
    await pc.reaches(justNow);
    await logind.configure({ BlockInhibited: 'sleep:idle' });
    await pc.reaches({ inUse: expect.stringContaining('film') });
  });

  it("sees input on an SSH login's terminal, and not its output", async ({ use }) => {
    const [logind, terminal] = await Promise.all([use(startLogind()), use(startTerminal())]);
    await logind.login('1', { Type: 'tty', TTY: terminal.name, Remote: true });
    await terminal.print();
    const pc = await use(watch(logind.env));
    await pc.reaches(anHour);
    pc.presence.tune({ idleAfterMs: 60_000, working: true });
    await terminal.type();
    await pc.reaches({ idleMs: 0 });
  });

  it("watches the user's ptys where logind does not know the terminal, and misses none silently", async ({ use }) => {
    const [logind, terminal] = await Promise.all([use(startLogind()), use(startTerminal())]);
    await terminal.type();
    const pc = await use(watch(logind.env));
    await pc.reaches(nobody);
    await logind.login('1', { Type: 'tty', TTY: 'ssh' });
    await pc.reaches(idleFor(0, 60_000));
    await logind.login('2', { Type: 'tty', TTY: 'tty999' });
    await pc.reaches(fault(/terminal/));
    expect(await pc.failing()).toEqual(['Terminals']);
  });

  it('started inside a login, needs no helper for that one, and still counts the others', async ({ use }) => {
    const [logind, desktop] = await Promise.all([use(startLogind()), use(startDesktop())]);
    await logind.login('1');
    const pc = await use(watch({ ...desktop.env, ...logind.env }));
    await pc.reaches(idle);
    await logind.login('2', {}, me + 1);
    await pc.reaches(fault(/no helper/));
  });

  it('started with a display, needs no logind and ignores terminals of no login', async ({ use }) => {
    const [desktop, terminal] = await Promise.all([use(startDesktop()), use(startTerminal())]);
    await terminal.type();
    const pc = await use(watch(desktop.env));
    await pc.reaches(idle);
    expect(await pc.failing()).toEqual([]);
    await desktop.stop();
    await pc.reaches(fault(/display/));
    expect(await pc.failing()).toEqual(['Display']);
  });

  it('with no logind and no display of its own, does not take a running display for idle', async ({ use }) => {
    await use(startDesktop());
    const pc = await use(watch({}));
    await pc.reaches(fault(/without logind/));
    expect(await pc.failing()).toEqual(['Logins']);
  });

  it("opens a user's socket to that user alone", async ({ use }) => {
    const logind = await use(startLogind());
    await logind.login('1', {}, 61_001);
    const pc = await use(watch(logind.env));
    const path = helperSocketPath(pc.dir, 61_001);
    await eventually(async () => {
      const { stdout } = await run('getfacl', ['--omit-header', '--numeric', path]);
      expect(stdout.trim().split('\n')).toEqual([
        'user::rw-',
        'user:61001:rw-',
        'group::---',
        'mask::rw-',
        'other::---',
      ]);
    });
    if (me !== 0) return;
    const program = 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])';
    const connectAs = (uid) => run('/usr/bin/python3', ['-c', program, path], { uid, gid: uid, cwd: '/' });
    await connectAs(61_001);
    await expect(connectAs(61_002)).rejects.toThrow(/Permission denied/);
  });

  it('drops a helper that says nonsense or too much, and goes on hearing the others', async ({ use }) => {
    const logind = await use(startLogind());
    await logind.login('1', {}, me + 1);
    await logind.login('2', { Active: false });
    const pc = await use(watch(logind.env));
    const honest = await eventually(async () => {
      const socket = await use(say(pc.dir, 'idle 1\n', me + 1));
      await vi.waitFor(() => expect(pc.told).toEqual(idle), 500);
      return socket;
    });
    for (const text of ['idle for ever\n', 'x'.repeat(100), '\0\xff\n']) await (await say(pc.dir, text)).closing;
    const crowd = await Promise.all(Array.from({ length: 20 }, () => use(say(pc.dir, ''))));
    await eventually(() => expect(crowd.filter(({ closed }) => !closed)).toHaveLength(16));
    crowd.find(({ closed }) => !closed).write('idle\n'.repeat(1000));
    await Promise.all(crowd.map(({ closing }) => closing));
    honest.write('active 1\n');
    await pc.reaches({ idleMs: 0 });
  });

  test('starts afresh after a sleep that logind never mentioned', async () => {
    const logind = await startLogind();
    const pc = await watch(logind.env);
    onTestFinished(() => logind.stop());
    onTestFinished(() => pc.stop());
    await pc.reaches(nobody);
    vi.mocked(uptime).mockReturnValueOnce(uptime() + 600);
    expect(pc.presence.read()).toEqual({ idleMs: 0 });
  });

  test('does not take a corrected clock for time without typing', async () => {
    const terminal = await startTerminal();
    onTestFinished(() => terminal.stop());
    const terminals = new Terminals();
    terminals.poll([terminal.path]);
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 7_200_000);
    onTestFinished(() => clock.mockRestore());
    await terminal.type();
    const typedMs = performance.now();
    terminals.poll([terminal.path]);
    terminals.poll([terminal.path]);
    expect(terminals.lastInputMs).toBeGreaterThan(typedMs);
  });
});

describeNeeding(['bwrap'], 'a PC without logind', () => {
  test('works while it has no display and no terminal', async () => {
    const program = `
      const presence = await (await import(${entry})).watchPresence('', () => {}, () => {});
      console.log(presence.read());
      presence.close();`;
    const alone = ['--unshare-net', '--ro-bind', '/', '/', '--dev', '/dev'];
    const { stdout } = await run('bwrap', [...alone, process.execPath, '-e', program], {
      env: { ...noDesktop, PATH: process.env.PATH },
    });
    expect(stdout.trim()).toBe('{ idleMs: Infinity }');
  });
});
