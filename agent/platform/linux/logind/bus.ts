import type { Message, MessageBus } from 'dbus-native';
import { Absent, type Attempt } from './attempt.ts';

export interface Target {
  destination: string;
  path: string;
  interface: string;
}

const daemon: Target = {
  destination: 'org.freedesktop.DBus',
  path: '/org/freedesktop/DBus',
  interface: 'org.freedesktop.DBus',
};
const NO_AUTO_START = 2;
const SIGNAL = 4;

/** The name of a D-Bus error without its namespace, as in "UnknownMethod". */
export function errorName(error: unknown): string | undefined {
  return (error as { dbusName?: string }).dbusName?.split('.').at(-1);
}

/** The service has just left, or it is another program that only borrows the name. */
export function isMissing(error: unknown): boolean {
  return /^(Unknown|ServiceUnknown|NameHasNoOwner)/.test(errorName(error) ?? '');
}

/** A D-Bus connection that lasts as long as its attempt. It never starts a service. */
export class Bus {
  readonly #attempt: Attempt;
  readonly #client: MessageBus;

  static async open(attempt: Attempt, name: string, address: string | undefined): Promise<Bus> {
    const [, kind, place] = /unix:(?:[^;]*,)?(path|abstract)=([^,;]+)/.exec(address ?? '') ?? [];
    if (place === undefined) throw new Absent(`${name} has no local address`);
    const path = (kind === 'abstract' ? '\0' : '') + decodeURIComponent(place);
    const stream = await attempt.connect(name, { path });
    const { default: dbus } = await import('dbus-native');
    return new Bus(attempt, dbus.createClient({ stream, authMethods: ['EXTERNAL'], timeout: 0 }));
  }

  private constructor(attempt: Attempt, client: MessageBus) {
    this.#attempt = attempt;
    this.#client = client;
    client.connection.on('error', attempt.fail).on('handlerError', attempt.fail);
  }

  call<T>(target: Target, member: string, signature = '', ...body: unknown[]): Promise<T> {
    const message: Message = { ...target, member, flags: NO_AUTO_START, ...(signature && { signature, body }) };
    return this.#attempt.answer(target.destination, this.#client.invoke<T>(message));
  }

  properties<T>(target: Target): Promise<T> {
    return this.call({ ...target, interface: 'org.freedesktop.DBus.Properties' }, 'GetAll', 's', target.interface);
  }

  names(): Promise<string[]> {
    return this.call(daemon, 'ListNames');
  }

  async ownerOf({ destination }: Target): Promise<string | undefined> {
    try {
      return await this.call<string>(daemon, 'GetNameOwner', 's', destination);
    } catch (error) {
      if (isMissing(error)) return undefined;
      throw error;
    }
  }

  /** Hears a service's signals under a path. The attempt fails when the service goes. */
  async follow(target: Target, onSignal: (member: string, body: unknown[]) => void): Promise<void> {
    const { destination, path } = target;
    const match = (rule: string): Promise<void> => this.call(daemon, 'AddMatch', 's', `type='signal',${rule}`);
    await match(`sender='${daemon.destination}',member='NameOwnerChanged',arg0='${destination}'`);
    const owner = await this.ownerOf(target);
    if (owner === undefined) throw new Absent(`${destination} is not running`);
    // Anyone may address a signal to us, whatever our match rules say. Only the bus can fill in its sender.
    this.#client.connection.on('message', ({ type, sender, member = '', body = [] }: Message) => {
      if (type !== SIGNAL || this.#attempt.over) return;
      if (sender === owner) onSignal(member, body);
      else if (sender === daemon.destination && body[0] === destination && body[1] === owner) {
        this.#attempt.fail(new Error(`${destination} has stopped`));
      }
    });
    await match(`sender='${destination}',path_namespace='${path}'`);
  }
}
