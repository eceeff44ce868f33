// A coordinator and one PC with a graphical login, for the courtesy benchmark. Its logind is a mock.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { noDesktop, startDesktop } from '../../support/desktop.ts';
import { startLogind } from '../../support/logind.ts';
import { idlegridBin, Running } from '../../support/processes.ts';
import { taskBytes } from './yielding.ts';

// The agent must give way to input and to nothing else, or the foreground program would have the core to itself.
const policy = { idle_after: '1s', max_other_cpu: '100%', keep_free_memory: '0MB', on_battery: true };
const task = `export default () => {
  const memory = Buffer.alloc(${taskBytes}, 1);
  for (;;) memory[0]++;
};`;

export type Office = Awaited<ReturnType<typeof openOffice>>;

/** `agent` is the command line of idlegrid-agent. */
export async function openOffice(stack: AsyncDisposableStack, agent: string[]) {
  const dir = stack.adopt(mkdtempSync(join(tmpdir(), 'idlegrid-office-')), (path) => rmSync(path, { recursive: true }));
  const at = (name: string) => join(dir, name);
  const start = (command: string[], env = {}) =>
    stack.adopt(new Running(command, { cwd: dir, env }), async (running) => {
      await running.kill('SIGTERM');
    });
  async function finish(command: string[], env = {}) {
    const { status, stdout, stderr } = await start(command, env).ended;
    if (status !== 0) throw new Error(stderr);
    return stdout.trim();
  }

  const desktop = stack.adopt(await startDesktop(), (started) => started.stop());
  const logind = stack.adopt(await startLogind(), (started) => started.stop());
  await logind.login('1');
  const idlegrid = [process.execPath, idlegridBin];
  await start([...idlegrid, 'serve', '--data', 'grid', '--listen', '127.0.0.1:0']).says(/is listening/);
  const IDLEGRID_LINK = readFileSync(at('grid/admin.link'), 'utf8').trim();
  const admin = (...args: string[]) => finish([...idlegrid, ...args], { IDLEGRID_LINK, XDG_CACHE_HOME: at('cache') });
  async function applyPolicy(settings = {}) {
    const lines = Object.entries({ ...policy, ...settings }).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
    writeFileSync(at('policy.toml'), ['[default]', ...lines].join('\n'));
    await admin('policy', 'apply', 'policy.toml');
  }
  writeFileSync(at('spin.ts'), task);
  mkdirSync(at('run'));
  await applyPolicy();
  const link = await admin('token', 'create', '--role', 'agent');

  return {
    dir,
    admin,
    displaySocket: `/tmp/.X11-unix/X${desktop.env.DISPLAY!.slice(1)}`,
    applyPolicy,
    submit: () => admin('run', 'spin.ts', '--range', '1..1', '--detach', '--timeout', '1h'),
    desk: (order: 'pause' | 'resume') => finish([...agent, order, '--data', 'agent']),
    /** Gives the agent's process id, and then the helper's. `prefix` goes before the agent's command. */
    async startPc(watcher: 'agent' | 'helper', prefix: string[] = []) {
      const env = watcher === 'agent' ? desktop.env : { ...noDesktop, RUNTIME_DIRECTORY: at('run') };
      const command = [...prefix, ...agent, 'run', '--join', link, '--data', 'agent', '--slots', '1'];
      const pc = [start(command, { ...env, ...logind.env })];
      const session = { ...desktop.env, DBUS_SESSION_BUS_ADDRESS: logind.bus.address };
      if (watcher === 'helper') pc.push(start([...agent, 'helper', at('run')], session));
      await pc[0]!.says(/Ready for work/);
      return pc.map(({ pid }) => pid);
    },
  };
}
