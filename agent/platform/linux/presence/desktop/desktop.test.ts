import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import x11 from 'x11';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { run, startDesktop } from '../../../../../test/support/desktop.ts';
import { logindPrograms, startBus } from '../../../../../test/support/logind.ts';
import { describeNeeding } from '../../../../../test/support/needs.ts';
import { eventually, it } from '../../../../../test/support/side-by-side.ts';
import { tempDir } from '../../../../../test/support/temp-dir.ts';
import { startMutter, startSway } from '../../../../../test/support/wayland.ts';
import { watchDesktop } from './desktop.ts';

function watch(env) {
  const words = [];
  const watched = {
    words,
    source: '',
    now: () => words.at(-1),
    reaches: (word) => eventually(() => expect(words.at(-1)).toMatch(word)),
    ...watchDesktop(env, {
      onState({ idleSinceMs, inhibited }, source) {
        watched.source = source;
        say(idleSinceMs === undefined ? 'active' : inhibited ? 'inhibited' : 'idle');
      },
      onFailure: (error) => say(error.message),
    }),
  };
  const say = (word) => words.at(-1) === word || words.push(word);
  return watched;
}

function behavesAsASource(start, source) {
  it('sees each input after each pause', async ({ use }) => {
    const desktop = await use(start());
    const watched = await use(watch(desktop.env));
    await watched.reaches(/^idle/);
    expect(watched.source).toMatch(source);
    for (let round = 0; round < 3; round++) {
      const before = watched.words.length;
      await desktop.touch();
      await eventually(() => expect(watched.words.slice(before).join()).toMatch(/active,idle$/));
    }
  });

  it('gives up on a display that hangs, takes it up again, and notices its end', async ({ use }) => {
    const desktop = await use(start());
    const watched = await use(watch(desktop.env));
    await watched.reaches(/^idle/);
    desktop.server.kill('SIGSTOP');
    await watched.reaches(/does not answer/);
    desktop.server.kill('SIGCONT');
    await watched.reaches(/^idle/);
    await desktop.stop();
    await watched.reaches(/cannot be reached/);
  });
}

describe.concurrent('a display', () => {
  describeNeeding(['Xvfb', 'xdotool'], 'X11', () => {
    behavesAsASource(startDesktop, /X11/);

    it('counts a player that suspends the screen saver', async ({ use }) => {
      const desktop = await use(startDesktop());
      const watched = await use(watch(desktop.env));
      await watched.reaches(/^idle/);
      const player = await new Promise((resolve) =>
        x11.createClient({ display: desktop.env.DISPLAY }, (_, { client }) => resolve(client)),
      );
      player.require('screen-saver', (_, saver) => saver.Suspend(true));
      await desktop.touch();
      await watched.reaches(/inhibited/);
      player.terminate();
      await desktop.touch();
      await watched.reaches(/^idle/);
    });

    it('is not trusted in a Wayland login, where it would miss input', async ({ use }) => {
      const desktop = await use(startDesktop());
      const watched = await use(
        watch({ ...desktop.env, XDG_SESSION_TYPE: 'wayland', XDG_RUNTIME_DIR: '/nonexistent' }),
      );
      await watched.reaches(/Wayland compositor cannot be reached/);
    });
  });

  describeNeeding(['sway', 'wtype', 'wev'], 'Wayland', () => {
    behavesAsASource(startSway, /org_kde_kwin_idle|ext_idle_notifier_v1/);

    it('counts an inhibitor that starts on an idle display', async ({ use }) => {
      const sway = await use(startSway());
      const watched = await use(watch(sway.env));
      await watched.reaches(/^idle/);
      const { stop } = await use({ stop: await sway.playFilm() });
      await watched.reaches(/active/);
      await pause(1500);
      expect(watched.now()).not.toBe('idle');
      await stop();
      await watched.reaches(/^idle/);
    });
  });

  describeNeeding(['mutter', 'dbus-daemon'], 'GNOME', () => {
    behavesAsASource(startMutter, /GNOME/);

    it('cannot be watched without its session bus', async ({ use }) => {
      const mutter = await use(startMutter());
      const watched = await use(watch({ ...mutter.env, DBUS_SESSION_BUS_ADDRESS: 'unix:path=/nonexistent' }));
      await watched.reaches(/no way to report idleness/);
    });
  });

  describeNeeding(['Xvfb', 'xdotool', ...logindPrograms], 'inhibitors on the session bus', () => {
    const gnome = 'org.gnome.SessionManager';
    const kde = 'org.kde.Solid.PowerManagement.PolicyAgent';
    const xfce = 'org.freedesktop.PowerManagement';

    it('takes a hold on sleep for no film on KDE, and ends its own at input', async ({ use }) => {
      const [desktop, bus] = await Promise.all([use(startDesktop()), use(startBus())]);
      async function serve(name, face, methods) {
        const path = `/${face.replaceAll('.', '/')}`;
        await bus.mock(name, [name, path, face]);
        await bus.call(name, path, 'org.freedesktop.DBus.Mock.AddMethods', 'sa(ssss)', face, methods);
        return async () => (await bus.call(name, path, 'org.freedesktop.DBus.Mock.GetCalls')).map((call) => call[1]);
      }
      await serve(xfce, `${xfce}.Inhibit`, [['HasInhibit', '', 'b', 'ret = True']]);
      const calls = await serve(kde, kde, [
        ['HasInhibition', 'u', 'b', 'ret = args[0] == 1'],
        ['AddInhibition', 'uss', 'u', 'ret = 7'],
        ['ReleaseInhibition', 'u', '', ''],
      ]);
      const watched = await use(watch({ ...desktop.env, DBUS_SESSION_BUS_ADDRESS: bus.address }));
      await watched.reaches(/^idle/);
      watched.keepAwake(true);
      await eventually(async () => expect(await calls()).toContain('AddInhibition'));
      await desktop.touch();
      await eventually(async () => expect(await calls()).toContain('ReleaseInhibition'));
      expect(watched.words).not.toContain('inhibited');
    });

    it.for([
      [gnome, gnome, 'IsInhibited', 'u', 'args[0] == 8'],
      [kde, kde, 'HasInhibition', 'u', 'args[0] == 4'],
      [xfce, `${xfce}.Inhibit`, 'HasInhibit', '', 'True'],
    ])('asks %s', async ([name, face, method, signature, playing], { use }) => {
      const [desktop, bus] = await Promise.all([use(startDesktop()), use(startBus())]);
      const path = `/${face.replaceAll('.', '/')}`;
      const service = await bus.mock(name, [name, path, face]);
      const answer = (code) =>
        bus.call(
          name,
          path,
          'org.freedesktop.DBus.Mock.AddMethod',
          'sssss',
          face,
          method,
          signature,
          'b',
          `ret = ${code}`,
        );
      await answer(playing);
      const watched = await use(watch({ ...desktop.env, DBUS_SESSION_BUS_ADDRESS: bus.address }));
      await watched.reaches(/inhibited/);
      expect(watched.words).not.toContain('idle');
      await answer('False');
      await desktop.touch();
      await watched.reaches(/^idle/);
      service.kill('SIGSTOP');
      await desktop.touch();
      await watched.reaches(/does not answer/);
    });
  });
});

describeNeeding(['Xvfb', 'xauth'], 'an X server with access control', () => {
  test('needs the cookie in the X authority file, and waits for it', async () => {
    const [serverFile, ourFile] = [join(tempDir(), 'server'), join(tempDir(), 'ours')];
    const cookie = randomBytes(16).toString('hex');
    await run('xauth', ['-f', serverFile, 'add', ':0', '.', cookie]);
    const desktop = await startDesktop(['-auth', serverFile]);
    vi.stubEnv('XAUTHORITY', ourFile);
    const watched = watch(desktop.env);
    onTestFinished(async () => {
      watched.stop();
      vi.unstubAllEnvs();
      await desktop.stop();
    });
    await watched.reaches(/Authorization required/);
    await run('xauth', ['-f', ourFile, 'add', desktop.env.DISPLAY, '.', cookie]);
    await watched.reaches(/^idle/);
  });
});
