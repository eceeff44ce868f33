// The lines of `idlegrid-agent doctor` about presence. Any local user may ask for them, so they name no login.
import type { Check } from '../../platform.ts';
import { coverage } from './combine.ts';
import type { Login, Logins } from './logins.ts';
import type { Terminals } from './terminals.ts';
import type { Watcher } from './watcher.ts';

export interface Sources {
  listed: Logins | undefined;
  logins: Login[];
  watchers: Watcher[];
  /** The agent's own display, with the name of its source or why there is none. */
  own: { watcher: Watcher; status: string | undefined } | undefined;
  /** Unset where the agent is not the service, and so has no sockets for helpers. */
  failingSockets: number | undefined;
  terminals: Terminals;
  strayDisplay: boolean;
}

export function checkPresence(sources: Sources): Check[] {
  const { own, listed } = sources;
  return [
    { name: 'Logins', ...checkLogins(sources) },
    ...(own ? [{ name: 'Display', ...checkDisplay(own.watcher, own.status) }] : []),
    ...(listed?.status === 'known' ? [{ name: 'Helpers', ...checkHelpers(sources) }] : []),
    { name: 'Terminals', ...checkTerminals(sources.terminals) },
  ];
}

type Finding = Omit<Check, 'name'>;

function checkLogins({ listed, logins, own, strayDisplay }: Sources): Finding {
  if (listed?.status === 'known') return { ok: true, detail: `logind lists ${logins.length}` };
  if (listed?.status !== 'absent') {
    return {
      ok: false,
      detail: listed?.why ?? 'logind has not answered yet',
      remedy: 'See "systemctl status systemd-logind dbus", and that the agent may reach /run/dbus.',
    };
  }
  if (own) return { ok: true, detail: "there is no logind, so only the agent's own display is watched" };
  if (!strayDisplay) return { ok: true, detail: 'there is no logind and no display, so every terminal is watched' };
  return {
    ok: false,
    detail: 'a display is running, and there is no logind to say whose it is',
    remedy: 'Start the agent inside that login, or install systemd-logind or elogind. On a server, use --dedicated.',
  };
}

function checkDisplay(watcher: Watcher, status = 'it has not answered yet'): Finding {
  if (watcher.state) return { ok: true, detail: `watched through ${status}` };
  return {
    ok: false,
    detail: status,
    remedy:
      'Start the agent from a terminal on that desktop, so that DISPLAY and XAUTHORITY, or WAYLAND_DISPLAY, are right.',
  };
}

function checkHelpers({ logins, watchers, failingSockets }: Sources): Finding {
  const shown = [...coverage(logins, watchers)].filter(([login]) => login.shown).map(([, own]) => own);
  const watched = shown.filter((own) => own.length > 0 && own.every(({ state }) => state)).length;
  const detail = `${watched} of ${shown.length} graphical logins are watched`;
  if (watched === shown.length) return { ok: true, detail };
  if (failingSockets === undefined) {
    return { ok: false, detail, remedy: "Only the agent's service can hear other logins. Install the package." };
  }
  if (failingSockets > 0) {
    return {
      ok: false,
      detail: `${detail}, and a socket for helpers could not be kept open`,
      remedy: 'Install the package acl. The agent\'s log has the cause: "journalctl -u idlegrid-agent".',
    };
  }
  return {
    ok: false,
    detail,
    remedy:
      'Log out and in again. Where the desktop has no autostart, have it run "idlegrid-agent helper", which prints what it lacks.',
  };
}

function checkTerminals({ hidden, count }: Terminals): Finding {
  if (!hidden) return { ok: true, detail: `${count} watched` };
  return {
    ok: false,
    detail: "a login's terminal is hidden from the agent",
    remedy: "Remove PrivateDevices from the agent's unit, or whatever else hides /dev.",
  };
}
