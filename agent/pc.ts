import type { Senses } from './core/watch.ts';
import type { AgentOptions } from './options.ts';
import type { Platform, Power, Presence, Runtime, Sandbox } from './platform/platform.ts';
import { ProbeRecord } from './supervisor/probe-record.ts';

export interface PcEvents {
  onChange(): void;
  onSleep(): Promise<void>;
  onWake(): void;
}

const nobody: Presence = { read: () => ({ idleMs: Infinity }), tune() {}, check: async () => [], close() {} };
const alwaysOn: Power = { keepAwake() {}, fault: () => undefined, check: async () => [], close() {} };

/** The machine that the agent runs on: what it senses there, and its proven sandbox. */
export interface Pc {
  senses: Senses;
  presence: Presence;
  power: Power;
  sandbox: Sandbox;
  probes: ProbeRecord;
}

/** All that it opens is closed with `resources`. */
export async function openPc(
  platform: Platform,
  runtime: Runtime,
  { dataDir, dedicated = false, local, log, signal }: AgentOptions,
  events: PcEvents,
  resources: AsyncDisposableStack,
): Promise<Pc> {
  const keep = <Part extends { close(): void | Promise<void> }>(part: Part): Part =>
    resources.adopt(part, () => part.close());
  const sandbox = keep(await platform.openSandbox(dataDir, runtime, log, { dedicated, local }));
  const presence = dedicated ? nobody : keep(await platform.watchPresence(dataDir, () => events.onChange(), log));
  const power = local ? alwaysOn : keep(await platform.watchPower(events, log));

  const probes = keep(new ProbeRecord(sandbox, { dataDir, signal }, () => events.onChange()));
  await probes.prove();

  const senses: Senses = {
    presence,
    headroom: platform.openHeadroom(dataDir),
    runners: sandbox,
    ownCpuMs() {
      const { user, system } = process.cpuUsage();
      return (user + system) / 1000;
    },
    timezone: () => Temporal.Now.timeZoneId(),
  };
  return { senses, presence, power, sandbox, probes };
}
