// The package beside real GNOME and KDE Plasma sessions on Debian 13. Each test carries on from the one before it.
import { setTimeout as pause } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { buildDeb } from '../../../../installers/linux/deb.ts';
import { startPc } from '../pc.ts';
import {
  desktopPackages,
  film,
  gnome,
  hardware,
  plasmaWayland,
  plasmaX11,
  setLid,
  startLoginScreen,
} from './sessions.ts';

const desktops = [gnome, plasmaWayland, plasmaX11].map((desktop, index) => ({ ...desktop, user: `user${index}` }));
const timerSeconds = 15;
const sessionBus = 'export XDG_RUNTIME_DIR=/run/user/$UID DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/$UID/bus';

let pc, job;
const run = (script, user = 'root') => pc.run(script, user);
const sleeps = async () => Number(await run('wc -l </run/sleeps'));
const isWorking = () => expect.poll(pc.sleepers).toHaveLength(1);
const isInUse = async () => {
  await expect.poll(pc.status).toMatchObject({ state: 'waiting', reason: 'in use' });
  await expect.poll(pc.sleepers).toEqual([]);
};

async function submit() {
  if (job) await run(`idlegrid cancel ${job} || true`);
  job = await run('idlegrid run --detach --range 1..1 --retries 0 --timeout 1h --exec "sleep 1234"');
  await isWorking();
}

async function logOut(user) {
  await run(`loginctl terminate-user ${user}`);
  await pc.waitFor(`! pgrep -u ${user}`);
}

async function whileTyping(check) {
  await run(`systemd-run --unit typing --setenv DISPLAY=:7 sh -c \
    'xdotool mousemove 200 200; while xdotool key shift mousemove_relative 1 0 mousemove_relative -- -1 0; do sleep 0.2; done'`);
  await check();
  await run('systemctl stop typing');
}

/** The timer runs out while the same runner works on, and the PC sleeps only once the job has gone. */
async function expectSleepOnlyAfterWork(afterWork = async () => {}) {
  await isWorking();
  const [runner, before] = [await pc.sleepers(), await sleeps()];
  await pause((timerSeconds + 10) * 1000);
  expect({ runner: await pc.sleepers(), sleeps: await sleeps() }).toEqual({ runner, sleeps: before });
  await run(`idlegrid cancel ${job}`);
  await afterWork();
  await expect.poll(sleeps).toBeGreaterThan(before);
}

beforeAll(async () => {
  pc = await startPc({
    release: 'trixie',
    packages: desktopPackages,
    files: { 'film.py': film, ...Object.fromEntries(desktops.map(({ user, start }) => [`${user}.sh`, start])) },
    build: (order) => [buildDeb({ ...order, version: '1.0.0' })],
  });
  await run(hardware);
  await pc.startCoordinator();
  await run(`dpkg --install ${pc.built[0]}; idlegrid token create --role agent | idlegrid-agent enrol`);
  // GNOME locks only while GDM runs.
  await pc.waitFor('journalctl -u gdm | grep "maximum number of X display failures"');
});

afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  console.error(
    await run(
      'loginctl; systemd-inhibit --list; idlegrid-agent doctor; journalctl -o cat -n 30 -u idlegrid-agent -u systemd-logind'.replaceAll(
        ';',
        ' || true;',
      ),
    ),
  );
});

afterAll(() => pc?.stop());

describe("GNOME's login screen", () => {
  afterAll(() => logOut('Debian-gdm'));

  test('lets work run, and stops it for typing', async () => {
    await submit();
    await run(startLoginScreen(timerSeconds));
    await expect.poll(() => run('pgrep -u Debian-gdm -f "^/usr/bin/idlegrid-agent helper"')).toBeTruthy();
    await whileTyping(isInUse);
    await isWorking();
  });

  test('sleeps when the work is done, and not before', () => expectSleepOnlyAfterWork());
});

describe.each(desktops)('$name', ({ user, variables, powerDaemon, isHeld, sleepAfter, suspend }) => {
  let session;
  const inSession = (script) => run(`${sessionBus}; ${script}`, user);
  const isKeptAwake = () => expect.poll(() => inSession(isHeld)).toBeTruthy();
  const isLocked = async () => (await run(`loginctl show-session ${session} --value -p LockedHint`)) === 'yes';
  const unlock = () => expect.poll(() => run(`loginctl unlock-session ${session}`).then(isLocked)).toBe(false);

  beforeAll(async () => {
    const settings = ['XDG_SEAT=seat0', ...variables].map((variable) => `--setenv ${variable}`).join(' ');
    await run(`useradd --create-home ${user}
      systemd-run --property User=${user} --property PAMName=login ${settings} sh /mnt/${user}.sh`);
    session = await pc.waitFor(`loginctl show-user ${user} --value -p Display | grep .`);
    await run(`loginctl activate ${session}`);
    await pc.waitFor(`${sessionBus}; busctl --user status ${powerDaemon}`, user);
  });

  afterAll(() => logOut(user));

  test('starts the helper, and work runs while the screen is idle and unlocked', async () => {
    await submit();
    await isKeptAwake();
    expect(await isLocked()).toBe(false);
    await isWorking();
    expect(await run('idlegrid-agent doctor')).toContain("through the desktop's own timer");
  });

  test("input stops the work, and a person's Suspend wins", async () => {
    const before = await sleeps();
    await whileTyping(async () => {
      await isInUse();
      await inSession(`systemd-run --user --wait ${suspend}`);
      await expect.poll(sleeps).toBe(before + 1);
    });
    await unlock();
    await isWorking();
  });

  test('a film stops the work, but not from behind the lock screen, where typing does', async () => {
    await inSession('systemd-run --user --unit film python3 /mnt/film.py');
    await expect.poll(pc.status).toMatchObject({ state: 'waiting', reason: expect.stringContaining('film') });
    await expect.poll(pc.sleepers).toEqual([]);
    await run(`loginctl lock-session ${session}`);
    await expect.poll(isLocked).toBe(true);
    await isWorking();
    await whileTyping(isInUse);
    await inSession('systemctl --user stop film');
    await unlock();
    await isWorking();
  });

  // GNOME leaves the lid to logind, which ignores every lock for it.
  test.runIf(powerDaemon.includes('kde'))('a closed lid wins, with no input before it', async () => {
    await inSession(sleepAfter(3600));
    await isKeptAwake();
    const before = await sleeps();
    await run(setLid(true));
    await expect.poll(sleeps).toBe(before + 1);
    await run(setLid(false));
    await whileTyping(isInUse);
    await unlock();
    await isWorking();
  });

  test('sleeps when the work is done, and not before', async () => {
    await inSession(sleepAfter(timerSeconds));
    await expectSleepOnlyAfterWork(async () => {
      // Letting go would restart the wait to lock the screen, so the hold stays until that has happened.
      await pause(15_000);
      expect(await isLocked()).toBe(false);
      await inSession(isHeld);
      await run(`loginctl lock-session ${session}`);
    });
  });
});
