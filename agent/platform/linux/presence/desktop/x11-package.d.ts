// The little of the x11 package that we use. It ships no types.
declare module 'x11' {
  import type { EventEmitter } from 'node:events';
  import type { Socket } from 'node:net';

  /** Returns true to say that an error has been dealt with. */
  export type Callback<T> = (error: Error | null | undefined, value: T) => boolean;

  export interface Sync {
    TestType: { PositiveTransition: number; NegativeTransition: number };
    ListSystemCounters(callback: Callback<{ counter: number; name: string }[]>): void;
    QueryCounter(counter: number, callback: Callback<number>): void;
    CreateAlarm(id: number, trigger: { counter: number; value: number; testType: number; delta: number }): void;
  }

  export interface Resources {
    QueryClients(callback: Callback<{ resourceBase: number }[]>): void;
    QueryClientResources(client: number, callback: Callback<{ resourceType: number }[]>): void;
  }

  export interface Client extends EventEmitter {
    atoms: Record<string, number>;
    AllocID(): number;
    InternAtom(onlyIfExists: boolean, name: string, callback: Callback<number>): void;
    ListExtensions(callback: Callback<string[]>): void;
    require(name: 'sync', callback: Callback<Sync>): void;
    require(name: 'res', callback: Callback<Resources>): void;
  }

  const x11: {
    parseDisplay(display: string): { host: string; displayNum: string | number };
    createClient(
      options: { display: string; stream: Socket; auth: undefined; disableBigRequests: boolean },
      callback: Callback<{ client: Client }>,
    ): Client;
  };
  export default x11;
}
