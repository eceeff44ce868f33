// A film, a call or a presentation asks the desktop to keep the screen on. Each desktop keeps those requests elsewhere.
import { type Bus, errorName } from '../../logind/bus.ts';

const keepers = [
  // GNOME, Cinnamon, MATE and Budgie. 8 is the flag for idleness.
  { name: 'org.gnome.SessionManager', path: '/org/gnome/SessionManager', method: 'IsInhibited', flags: 8 },
  // KDE. 4 is the flag for changes to the screen.
  {
    name: 'org.kde.Solid.PowerManagement.PolicyAgent',
    path: '/org/kde/Solid/PowerManagement/PolicyAgent',
    method: 'HasInhibition',
    flags: 4,
  },
  // Xfce, and KDE again.
  {
    name: 'org.freedesktop.PowerManagement',
    interface: 'org.freedesktop.PowerManagement.Inhibit',
    path: '/org/freedesktop/PowerManagement/Inhibit',
    method: 'HasInhibit',
  },
];

export async function inhibitedOnBus(bus: Bus): Promise<boolean> {
  const running = await bus.names();
  for (const keeper of keepers.filter(({ name }) => running.includes(name))) {
    const target = { destination: keeper.name, path: keeper.path, interface: keeper.interface ?? keeper.name };
    try {
      if (await bus.call<boolean>(target, keeper.method, keeper.flags ? 'u' : '', keeper.flags)) return true;
    } catch (error) {
      // It has just left, or it is another program that only borrows the name.
      if (!/^(Unknown|ServiceUnknown|NameHasNoOwner)/.test(errorName(error) ?? '')) throw error;
    }
  }
  return false;
}
