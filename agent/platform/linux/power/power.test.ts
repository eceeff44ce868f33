import { spawn } from 'node:child_process';
import { expect, vi } from 'vitest';
import { noDesktop, stopProcess } from '../../../../test/support/desktop.ts';
import { logindPrograms, startLogind } from '../../../../test/support/logind.ts';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { eventually, it } from '../../../../test/support/side-by-side.ts';
import { Desktops } from './desktops.ts';
import { hasLid } from './devices.ts';
import { watchPower } from './index.ts';

vi.mock('./devices.ts', { spy: true });
vi.mocked(hasLid).mockReturnValue(true);

const delay = 'delay sleep';
const block = 'block sleep';

async function watch(env, handBack = () => Promise.resolve()) {
  const events = [];
  const desktops = new Desktops();
  const power = await watchPower(
    { onSleep: () => (events.push('sleep'), handBack()), onWake: () => events.push('wake') },
    () => {},
    { ...noDesktop, PATH: process.env.PATH, ...env },
    desktops,
  );
  const failing = async () =>
    (await power.check(300_000)).filter(({ ok, remedy }) => !ok && remedy).map(({ name }) => name);
  return { power, desktops, events, failing, stop: () => power.close() };
}

const holds = (logind, ...locks) => eventually(async () => expect(await logind.locks()).toEqual(locks));

describeNeeding(logindPrograms, 'power', () => {
  it('keeps the PC awake only while told to, also across a restart of logind', async ({ use }) => {
    const logind = await use(startLogind());
    const { power, failing } = await use(watch(logind.env));
    expect(await failing()).toEqual([]);
    await holds(logind, delay);
    power.keepAwake(true);
    await holds(logind, block, delay);
    await logind.restart();
    await holds(logind, block, delay);
    expect(power.fault()).toBeUndefined();
    power.keepAwake(false);
    await holds(logind, delay);
    power.close();
    await holds(logind);
  });

  it.for([
    ['the lid is closed', { LidClosed: true }, { LidClosed: false }],
    ['a desktop sees to the lid', { BlockInhibited: 'sleep:handle-lid-switch' }, { BlockInhibited: 'sleep' }],
  ])('holds no block while %s', async ([, during, after], { use }) => {
    const logind = await use(startLogind());
    const { power, desktops } = await use(watch(logind.env));
    power.keepAwake(true);
    await holds(logind, block, delay);
    await logind.configure(during);
    await holds(logind, delay);
    expect(desktops.isWanted).toBe(!during.LidClosed);
    await logind.configure(after);
    await holds(logind, block, delay);
    expect(desktops.isWanted).toBe(true);
  });

  it('leaves it to the desktops where they can, unless logind has a timer too', async ({ use }) => {
    const logind = await use(startLogind());
    const { power, desktops } = await use(watch(logind.env));
    power.keepAwake(true);
    await holds(logind, block, delay);
    desktops.answer(true);
    await holds(logind, delay);
    await logind.configure({ IdleAction: 'suspend' });
    await holds(logind, block, delay);
    power.keepAwake(false);
    expect(desktops.isWanted).toBe(false);
  });

  it.for(['Sleep', 'Shutdown'])('hands work back before %s, and then lets go', async (what, { use }) => {
    const logind = await use(startLogind());
    let heldMeanwhile;
    const { events } = await use(watch(logind.env, async () => void (heldMeanwhile = await logind.locks())));
    await holds(logind, delay);
    await logind.prepareFor(what, true);
    await holds(logind);
    expect(heldMeanwhile).toEqual([delay]);
    await logind.prepareFor(what, false);
    await holds(logind, delay);
    expect(events).toEqual(['sleep', 'wake']);
  });

  it('lets the PC sleep although handing back hangs', async ({ use }) => {
    const logind = await use(startLogind());
    await use(watch(logind.env, () => new Promise(() => {})));
    await holds(logind, delay);
    await logind.prepareFor('Sleep', true);
    await holds(logind);
  });

  it('believes only logind about sleep', async ({ use }) => {
    const logind = await use(startLogind());
    const { events } = await use(watch(logind.env));
    await holds(logind, delay);
    const { client } = logind.bus;
    const signal = { type: 4, path: '/org/freedesktop/login1', interface: 'org.freedesktop.login1.Manager' };
    for (const destination of await client.listNames()) {
      const message = { ...signal, destination, member: 'PrepareForSleep', signature: 'b', body: [true] };
      if (destination.startsWith(':')) client.connection.message({ ...message, serial: client.nextSerial() });
    }
    await logind.prepareFor('Sleep', false);
    await logind.prepareFor('Sleep', true);
    await holds(logind);
    expect(events).toEqual(['sleep']);
  });

  it('reports a refusal to keep the PC awake', async ({ use }) => {
    const logind = await use(startLogind());
    await logind.refuseLocks();
    const { power, failing } = await use(watch(logind.env));
    power.keepAwake(true);
    await eventually(() => expect(power.fault()).toMatch(/cannot keep this PC awake.*denied/));
    expect(await failing()).toEqual(['Keep awake', 'Before sleep']);
    power.keepAwake(false);
    expect(power.fault()).toBeUndefined();
  });

  it('points out settings that would switch the PC off before it works', async ({ use }) => {
    const logind = await use(startLogind());
    const { failing } = await use(watch(logind.env));
    await logind.configure({ IdleAction: 'suspend', IdleActionUSec: 1_800_000_000n });
    expect(await failing()).toEqual([]);
    await logind.configure({ IdleActionUSec: 60_000_000n });
    expect(await failing()).toEqual(['Sleep settings']);
    await logind.configure({ IdleAction: 'poweroff', IdleActionUSec: 1_800_000_000n });
    expect(await failing()).toEqual(['Sleep settings']);
  });

  it('leaves no lock behind when it is killed', async ({ use }) => {
    const logind = await use(startLogind());
    const entry = JSON.stringify(new URL('index.ts', import.meta.url));
    const program = `(await (await import(${entry})).watchPower({}, () => {})).keepAwake(true)`;
    const child = spawn(process.execPath, ['-e', program], { env: { ...process.env, ...logind.env } });
    await use({ stop: () => stopProcess(child) });
    await holds(logind, block, delay);
    child.kill('SIGKILL');
    await holds(logind);
  });

  it('has no fault on a PC without logind', async ({ use }) => {
    const { power } = await use(watch({}));
    power.keepAwake(true);
    expect(await power.check(0)).toEqual([{ name: 'Sleep', ok: true, detail: expect.stringContaining('no logind') }]);
    expect(power.fault()).toBeUndefined();
  });
});
