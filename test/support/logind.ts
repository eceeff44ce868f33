// A private D-Bus, and python3-dbusmock's stand-ins for logind and for a desktop's services.
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import dbus from 'dbus-native';
import { firstOutput, stopProcess } from './desktop.ts';

/** For `describeNeeding`. The package has no command, so its folder stands for it. */
export const logindPrograms = ['dbus-daemon', 'systemd-inhibit', '/usr/lib/python3/dist-packages/dbusmock'];

const MOCK = 'org.freedesktop.DBus.Mock';

export async function startBus() {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid-bus-'));
  const daemon = spawn('dbus-daemon', ['--session', '--nofork', '--print-address', `--address=unix:path=${dir}/bus`], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const address = await firstOutput(daemon);
  const client = dbus.createClient({ busAddress: address });
  client.connection.on('error', () => {});
  const services: ReturnType<typeof spawn>[] = [];

  const call = async (destination: string, path: string, method: string, signature = '', ...body: unknown[]) => {
    const dot = method.lastIndexOf('.');
    const message = { destination, path, interface: method.slice(0, dot), member: method.slice(dot + 1) };
    return await client.invoke({ ...message, ...(signature && { signature, body }) });
  };
  async function appeared(name: string) {
    const deadlineMs = performance.now() + 60_000;
    while (!(await client.invokeDbus({ member: 'NameHasOwner', signature: 's', body: [name] }))) {
      if (performance.now() > deadlineMs) throw new Error(`${name} did not appear on the bus`);
      await pause(20);
    }
  }

  return {
    address,
    daemon,
    client,
    call,
    appeared,
    async mock(name: string, args: string[]) {
      const env = { ...process.env, DBUS_SESSION_BUS_ADDRESS: address, DBUS_SYSTEM_BUS_ADDRESS: address };
      const service = spawn('/usr/bin/python3', ['-m', 'dbusmock', ...args], { env, stdio: 'ignore' });
      services.push(service);
      await appeared(name);
      return service;
    },
    async stop() {
      client.connection.stream.destroy();
      await Promise.all([...services, daemon].map(stopProcess));
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

type Properties = Record<string, string | boolean | bigint>;

function variants(properties: Properties) {
  const signatures: Record<string, string> = { string: 's', boolean: 'b', bigint: 't' };
  return Object.entries(properties).map(([name, value]) => [name, new dbus.Variant(signatures[typeof value]!, value)]);
}

export async function startLogind() {
  const name = 'org.freedesktop.login1';
  const root = '/org/freedesktop/login1';
  const bus = await startBus();
  const manage = (method: string, signature = '', ...body: unknown[]) =>
    bus.call(name, root, method, signature, ...body);
  function emit(member: string, signature: string, ...values: unknown[]) {
    const args = values.map((value, at) => new dbus.Variant(signature[at]!, value));
    return manage(`${MOCK}.EmitSignal`, 'sssav', `${name}.Manager`, member, signature, args);
  }
  const update = (id: string, properties: Properties) =>
    bus.call(
      name,
      `${root}/session/${id}`,
      `${MOCK}.UpdateProperties`,
      'sa{sv}',
      `${name}.Session`,
      variants(properties),
    );

  async function start() {
    const service = await bus.mock(name, ['--template', 'logind']);
    await manage(`${MOCK}.AddProperty`, 'ssv', `${name}.Manager`, 'BlockInhibited', new dbus.Variant('s', ''));
    await manage(`${MOCK}.AddProperty`, 'ssv', `${name}.Manager`, 'LidClosed', new dbus.Variant('b', false));
    return service;
  }

  const logind = {
    env: { DBUS_SYSTEM_BUS_ADDRESS: bus.address },
    bus,
    service: await start(),
    async restart() {
      await stopProcess(logind.service);
      logind.service = await start();
    },
    /** A graphical login of the user who runs the tests, unless it says otherwise. */
    async login(id: string, properties: Properties = {}, uid = process.getuid!()) {
      const path = await manage(`${MOCK}.AddSession`, 'ssusb', id, 'seat0', uid, 'secret-name', true);
      await update(id, { Type: 'x11', Display: '', ...properties });
      await emit('SessionNew', 'so', id, path);
    },
    update,
    async logout(id: string) {
      await manage(`${MOCK}.RemoveObject`, 'o', `${root}/session/${id}`);
      await emit('SessionRemoved', 'so', id, `${root}/session/${id}`);
    },
    configure: (settings: Properties) =>
      manage(`${MOCK}.UpdateProperties`, 'sa{sv}', `${name}.Manager`, variants(settings)),
    prepareFor: (what: 'Sleep' | 'Shutdown', starting: boolean) => emit(`PrepareFor${what}`, 'b', starting),
    /** The inhibitor locks that are held, as in "block sleep". */
    async locks() {
      const held: string[][] = await manage(`${name}.Manager.ListInhibitors`);
      return held.map(([what, , , mode]) => `${mode} ${what}`).sort();
    },
    /** As polkit does where no rule allows the lock. */
    refuseLocks: () =>
      manage(
        `${MOCK}.AddMethod`,
        'sssss',
        `${name}.Manager`,
        'Inhibit',
        'ssss',
        'h',
        'raise dbus.exceptions.DBusException("Access denied", name="org.freedesktop.DBus.Error.AccessDenied")',
      ),
    stop: () => bus.stop(),
  };
  return logind;
}
