// X11: the server's IDLETIME counter, with an alarm on each crossing of the threshold.
import type { Callback, Client, Resources, Sync } from 'x11';
import type { Attempt } from '../../logind/attempt.ts';
import { type InputEvents, type InputSource, quietMs } from './input.ts';

const server = 'the X server';

export async function watchX11(attempt: Attempt, display: string, events: InputEvents): Promise<InputSource> {
  const request = <T>(send: (callback: Callback<T>) => void): Promise<T> =>
    attempt.answer(
      server,
      new Promise<T>((resolve, reject) => send((error, value) => (error ? reject(error) : resolve(value)))),
    );

  const { default: x11 } = await import('x11');
  const { host, displayNum } = x11.parseDisplay(display);
  // Left to itself, the library would offer our cookie to a TCP port when the local socket is missing.
  const stream = await attempt.connect(
    server,
    host && host !== 'unix' ? { host, port: 6000 + Number(displayNum) } : { path: `/tmp/.X11-unix/X${displayNum}` },
  );
  const { client } = await request<{ client: Client }>((done) => {
    // Naming `auth` without a value makes it look in the X authority file, although the stream is ours.
    x11.createClient({ display, stream, auth: undefined, disableBigRequests: true }, done).on('error', attempt.fail);
  });

  const extensions = await request<string[]>((done) => client.ListExtensions(done));
  if (extensions.includes('XWAYLAND')) throw new Error('the X server is Xwayland, which sees only some of the input');
  const sync = await request<Sync>((done) => client.require('sync', done));
  const counters = await request<{ counter: number; name: string }[]>((done) => sync.ListSystemCounters(done));
  const counter = counters.find(({ name }) => name === 'IDLETIME')?.counter;
  if (counter === undefined) throw new Error('the X server does not count idle time');

  const [idleAlarm, inputAlarm] = [client.AllocID(), client.AllocID()];
  sync.CreateAlarm(idleAlarm, { counter, value: quietMs, testType: sync.TestType.PositiveTransition, delta: 0 });
  sync.CreateAlarm(inputAlarm, { counter, value: quietMs - 1, testType: sync.TestType.NegativeTransition, delta: 0 });
  client.on('event', ({ alarm }: { alarm?: number }) => {
    if (alarm === idleAlarm) events.onIdle(quietMs);
    else if (alarm === inputAlarm) events.onInput();
  });

  // Players call XScreenSaverSuspend. No request asks about that, but each call leaves a resource of this type.
  const type = await request<number>((done) => client.InternAtom(false, 'SaverSuspend', done));
  const resources = extensions.includes('X-Resource')
    ? await request<Resources>((done) => client.require('res', done))
    : undefined;

  return {
    name: 'X11',
    async ask() {
      await request<number>((done) =>
        sync.QueryCounter(counter, (error, idleMs) => {
          // Reported here, and not after the await, to keep its place among the alarms.
          if (error || idleMs < quietMs) events.onInput();
          else events.onIdle(idleMs);
          done(error, idleMs);
        }),
      );
      if (!resources) return { inhibited: false };
      const held = await request<unknown[]>((done) => resources.QueryResourceBytes(0, [{ resource: 0, type }], done));
      return { inhibited: held.length > 0 };
    },
  };
}
