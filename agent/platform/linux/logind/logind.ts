// systemd's login manager, as org.freedesktop.login1(5) describes it.
import { existsSync } from 'node:fs';
import { Absent, type Attempt } from './attempt.ts';
import { Bus, errorName, type Target } from './bus.ts';

export type Environment = Record<string, string | undefined>;

export interface Session {
  Id: string;
  User: [uid: number, path: string];
  Class: string;
  /** The PAM service that opened it. */
  Service: string;
  Type: string;
  State: string;
  TTY: string;
  Display: string;
  /** False while its seat shows another session. A session without a seat is always active. */
  Active: boolean;
  LockedHint: boolean;
  IdleHint: boolean;
}

export interface Settings {
  /** What programs inhibit now, as in "sleep:idle". */
  BlockInhibited?: string;
  LidClosed?: boolean;
  IdleAction?: string;
  IdleActionUSec?: bigint;
  InhibitDelayMaxUSec?: bigint;
}

export interface Logind {
  sessions(): Promise<Session[]>;
  settings(): Promise<Settings>;
}

const manager: Target = {
  destination: 'org.freedesktop.login1',
  path: '/org/freedesktop/login1',
  interface: 'org.freedesktop.login1.Manager',
};

/** Rejects with `Absent` only on a PC that shows no sign of having a logind. */
export async function openLogind(
  attempt: Attempt,
  env: Environment,
  onSignal: (member: string, body: unknown[]) => void,
): Promise<Logind> {
  const address = env.DBUS_SYSTEM_BUS_ADDRESS;
  let bus: Bus;
  try {
    bus = await Bus.open(attempt, 'the system bus', address ?? 'unix:path=/run/dbus/system_bus_socket');
    await bus.follow(manager, onSignal);
  } catch (error) {
    const hidden = error instanceof Absent && address === undefined && existsSync('/run/systemd/seats');
    throw hidden ? new Error(error.message) : error;
  }

  async function session(path: string): Promise<Session[]> {
    try {
      return [await bus.properties<Session>({ ...manager, path, interface: 'org.freedesktop.login1.Session' })];
    } catch (error) {
      // It ended after it was listed.
      if (errorName(error) === 'UnknownObject' || errorName(error) === 'UnknownMethod') return [];
      throw error;
    }
  }

  return {
    settings: () => bus.properties(manager),
    async sessions() {
      const listed = await bus.call<[string, number, string, string, path: string][]>(manager, 'ListSessions');
      const sessions: Session[] = [];
      // One at a time, because the bus limits the calls that may await an answer.
      for (const row of listed) sessions.push(...(await session(row[4])));
      return sessions;
    },
  };
}
