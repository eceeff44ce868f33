// The little of the x11 package that we use. It ships no types.
declare module 'x11' {
  import type { EventEmitter } from 'node:events';
  import type { Socket } from 'node:net';

  export type Callback<T> = (error: Error | null | undefined, value: T) => void;

  export interface Sync {
    TestType: { PositiveTransition: number; NegativeTransition: number };
    ListSystemCounters(callback: Callback<{ counter: number; name: string }[]>): void;
    QueryCounter(counter: number, callback: Callback<number>): void;
    CreateAlarm(id: number, trigger: { counter: number; value: number; testType: number; delta: number }): void;
  }

  export interface Resources {
    QueryResourceBytes(
      client: number,
      specs: { resource: number; type: number }[],
      callback: Callback<unknown[]>,
    ): void;
  }

  export interface Client extends EventEmitter {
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
