// Wayland: the compositor says when a timeout has passed without input, and when input resumes.
import { setTimeout as pause } from 'node:timers/promises';
import { type InputEvents, type InputSource, quietMs } from './input.ts';
import type { WaylandConnection } from './wayland-wire.ts';

/** The two differ only in the request that makes a timer. Version 1 of each honours idle inhibitors. */
const protocols = [
  { global: 'ext_idle_notifier_v1', opcode: 1, args: (seat: number, ms: number) => [ms, seat] },
  { global: 'org_kde_kwin_idle', opcode: 0, args: (seat: number, ms: number) => [seat, ms] },
];
const timer = { destroy: 0, idled: 0 };
const trialMs = 200;

/** Returns nothing where the compositor has neither protocol. */
export function watchWayland(connection: WaylandConnection, events: InputEvents): InputSource | undefined {
  const protocol = protocols.find(({ global }) => connection.offers(global));
  if (!protocol) return undefined;
  const seat = connection.bind('wl_seat');
  const notifier = connection.bind(protocol.global);
  const startTimer = (ms: number, onChange: (idle: boolean) => void): number => {
    const id = connection.newId((opcode) => onChange(opcode === timer.idled));
    connection.send(notifier, protocol.opcode, id, ...protocol.args(seat, ms));
    return id;
  };

  let idle = false;
  startTimer(quietMs, (nowIdle) => {
    idle = nowIdle;
    if (idle) events.onIdle(quietMs);
    else events.onInput();
  });

  // An inhibitor that starts on an idle display need not wake our timer, and on wlroots it even hides the input that
  // follows. It does keep a new timer from running out.
  async function newTimerRunsOut(): Promise<boolean> {
    let ranOut = false;
    const id = startTimer(1, () => (ranOut = true));
    await connection.roundTrip();
    await pause(trialMs);
    connection.send(id, timer.destroy);
    await connection.roundTrip();
    return ranOut;
  }

  return {
    name: `Wayland (${protocol.global})`,
    async ask() {
      if (!idle) return connection.roundTrip();
      if ((await newTimerRunsOut()) && idle) events.onIdle(quietMs);
      else events.onInput();
    },
  };
}
