// GNOME on Wayland has no idle protocol. Its compositor, Mutter, has watches on the session bus instead.
import type { Attempt } from '../../logind/attempt.ts';
import type { Bus, Target } from '../../logind/bus.ts';
import { type InputEvents, type InputSource, quietMs } from './input.ts';

export const idleMonitor: Target = {
  destination: 'org.gnome.Mutter.IdleMonitor',
  path: '/org/gnome/Mutter/IdleMonitor/Core',
  interface: 'org.gnome.Mutter.IdleMonitor',
};

export async function watchGnome(attempt: Attempt, bus: Bus, events: InputEvents): Promise<InputSource> {
  let idleWatch: number | undefined;
  let inputWatched = false;
  let inputs = 0;

  // A watch for input fires once. The idle time is read after it is set, so that no input can fall between the two.
  async function look(): Promise<void> {
    const inputsBefore = inputs;
    const wasWatched = inputWatched;
    if (!wasWatched) {
      inputWatched = true;
      await bus.call(idleMonitor, 'AddUserActiveWatch');
    }
    const idleMs = Number(await bus.call<bigint>(idleMonitor, 'GetIdletime'));
    if (idleMs >= quietMs && inputs === inputsBefore) events.onIdle(idleMs);
    // Mutter also resets the idle time when an inhibitor comes or goes, ours included. Input would have fired the watch.
    else if (!wasWatched) events.onInput();
  }

  await bus.follow(idleMonitor, (member, [watch]) => {
    if (member !== 'WatchFired') return;
    if (watch === idleWatch) return void look().catch(attempt.fail);
    inputWatched = false;
    inputs++;
    events.onInput();
  });
  // A little later than the threshold, so that rounding cannot put the idle time below it.
  idleWatch = await bus.call<number>(idleMonitor, 'AddIdleWatch', 't', BigInt(quietMs + 10));

  return { name: 'GNOME', ask: look };
}
