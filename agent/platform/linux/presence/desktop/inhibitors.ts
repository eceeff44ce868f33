// A film, a call or a presentation asks the desktop to keep the screen on. Each desktop keeps those requests elsewhere.
import { type Bus, isMissing, type Target } from '../../logind/bus.ts';

export function service(destination: string, face = destination): Target {
  return { destination, interface: face, path: `/${face.replaceAll('.', '/')}` };
}

/** GNOME, Cinnamon, MATE and Budgie. */
export const gnomeSession = service('org.gnome.SessionManager');
/** KDE. */
export const powerDevil = service('org.kde.Solid.PowerManagement.PolicyAgent');
const xfce = service('org.freedesktop.PowerManagement', 'org.freedesktop.PowerManagement.Inhibit');

/** GNOME's 8 is the flag for idleness, and KDE's 4 the one for changes to the screen. */
const keepers = [
  { target: gnomeSession, method: 'IsInhibited', flags: 8 },
  { target: powerDevil, method: 'HasInhibition', flags: 4 },
  { target: xfce, method: 'HasInhibit' },
];

export async function inhibitedOnBus(bus: Bus): Promise<boolean> {
  const running = new Set(await bus.names());
  // PowerDevil has Xfce's name too, but there it answers for every hold on sleep, the agent's own included.
  if (running.has(powerDevil.destination)) running.delete(xfce.destination);
  for (const { target, method, flags } of keepers.filter((keeper) => running.has(keeper.target.destination))) {
    try {
      if (await bus.call<boolean>(target, method, flags ? 'u' : '', flags)) return true;
    } catch (error) {
      if (!isMissing(error)) throw error;
    }
  }
  return false;
}
