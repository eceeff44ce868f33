// Displays that logind does not announce. Their input never reaches a terminal, so they must not pass for idle ones.
import { readFileSync } from 'node:fs';
import type { Login } from './logins.ts';

const xServer = /^(X|Xorg|Xorg\.bin|X\w*vnc|Xwayland|nxagent|x2goagent)\n$/;
const cgroupMounts = ['/sys/fs/cgroup', '/sys/fs/cgroup/unified', '/sys/fs/cgroup/systemd'];
const mostProcesses = 200;

/** After `startx` or `vncserver`, logind still calls the login a text one. The server is among its first processes. */
export function runsDisplayServer({ uid, id }: Login, mounts = cgroupMounts): boolean {
  for (const mount of mounts) {
    const pids = read(`${mount}/user.slice/user-${uid}.slice/session-${id}.scope/cgroup.procs`)?.match(/\d+/g);
    if (pids) return pids.slice(0, mostProcesses).some((pid) => xServer.test(read(`/proc/${pid}/comm`) ?? ''));
  }
  return false;
}

/** For a PC without logind. The kernel lists every socket, also those in folders that the agent cannot see. */
export function mayHaveDisplay(): boolean {
  const sockets = read('/proc/net/unix');
  return sockets === undefined || /\/(\.X11-unix\/X|wayland-)\d+$/m.test(sockets);
}

function read(path: string): string | undefined {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return undefined;
  }
}
