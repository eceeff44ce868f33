// Headless Wayland compositors, with input as each of them takes it.
import { spawn } from 'node:child_process';
import { chownSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { type Desktop, noDesktop, run, stopProcess } from './desktop.ts';
import { startBus } from './logind.ts';

async function socketIn(dir: string, pattern: RegExp) {
  for (let tries = 0; tries < 3000; tries++) {
    const name = readdirSync(dir).find((entry) => pattern.test(entry));
    if (name) return name;
    await pause(20);
  }
  throw new Error(`No socket like ${pattern} appeared`);
}

/** Which idle protocol it has depends on its version. The variable SWAY names another build to test with. */
export async function startSway() {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid-sway-'));
  writeFileSync(join(dir, 'config'), 'xwayland disable\nswaybg_command -\noutput * mode 320x200\n');
  // It refuses to run as root.
  const user = process.getuid!() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (user) chownSync(dir, user.uid, user.gid);
  const server = spawn(process.env.SWAY ?? 'sway', ['--config', join(dir, 'config')], {
    env: { PATH: process.env.PATH, XDG_RUNTIME_DIR: dir, WLR_BACKENDS: 'headless', WLR_RENDERER: 'pixman' },
    stdio: 'ignore',
    ...user,
  });
  const env = { ...noDesktop, XDG_RUNTIME_DIR: dir, WAYLAND_DISPLAY: await socketIn(dir, /^wayland-\d+$/) };
  const options = { env: { ...process.env, ...env, SWAYSOCK: join(dir, await socketIn(dir, /^sway-ipc/)) } };
  return {
    env,
    server,
    async touch() {
      await run('wtype', ['-k', 'Shift_L'], options);
    },
    /** Opens a window that inhibits idleness, with no input. Returns the function that closes it. */
    async playFilm() {
      await run('swaymsg', ['for_window [app_id=".*"] inhibit_idle open'], options);
      const player = spawn('wev', { ...options, stdio: 'ignore' });
      return () => stopProcess(player);
    },
    async stop() {
      await stopProcess(server);
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

export async function startMutter(): Promise<Desktop> {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid-mutter-'));
  const bus = await startBus();
  const session = { ...noDesktop, XDG_RUNTIME_DIR: dir, DBUS_SESSION_BUS_ADDRESS: bus.address };
  const server = spawn('mutter', ['--headless', '--wayland', '--no-x11', '--virtual-monitor', '320x200'], {
    env: { ...session, PATH: process.env.PATH, HOME: dir, GSETTINGS_BACKEND: 'memory', GIO_USE_VFS: 'local' },
    stdio: 'ignore',
  });
  const remote = 'org.gnome.Mutter.RemoteDesktop';
  await bus.appeared(remote);
  const env = { ...session, WAYLAND_DISPLAY: await socketIn(dir, /^wayland-\d+$/) };
  const path = await bus.call(remote, '/org/gnome/Mutter/RemoteDesktop', `${remote}.CreateSession`);
  await bus.call(remote, path, `${remote}.Session.Start`);
  return {
    env,
    server,
    async touch() {
      await bus.call(remote, path, `${remote}.Session.NotifyPointerMotionRelative`, 'dd', 1, 1);
    },
    async stop() {
      await stopProcess(server);
      await bus.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
