// Which of a PC's CPUs suit the work best, where it may have only some.
import { msPerTick, readTable } from '../proc.ts';

export interface Cpu {
  number: number;
  /** The same for the hardware threads of one core. */
  core: string;
  /** In any unit. A PC with two kinds of core has two speeds. */
  speed: number;
}

/** One CPU's time. Runners are niced, so `plainMs` is that of other programs. */
export interface CpuTime {
  busyMs: number;
  plainMs: number;
}

/** A CPU that is busy for more than this share is full, and one with less than the rest is free. */
const fullShare = 0.75;

/** The CPUs that a process may run on. None where it has ended. */
export function allowedCpusOf(pid: number): number[] {
  const list = /^Cpus_allowed_list:\s*(.*)$/m.exec(readTable(`/proc/${pid}/status`))?.[1];
  return (list?.split(',') ?? []).flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, place) => first + place);
  });
}

export function describeCpu(number: number): Cpu {
  const read = (name: string): string => readTable(`/sys/devices/system/cpu/cpu${number}/${name}`).trim();
  return {
    number,
    core: read('topology/thread_siblings_list') || String(number),
    speed: Number(read('cpufreq/cpuinfo_max_freq') || read('cpu_capacity')),
  };
}

/** Of the CPUs that are switched on. */
export function readCpuTimes(): Map<number, CpuTime> {
  const lines = readTable('/proc/stat').matchAll(/^cpu(\d+) (\d+) (\d+) (\d+)/gm);
  return new Map(
    lines.map((line) => {
      const [number = 0, user = 0, nice = 0, system = 0] = line.slice(1).map(Number);
      return [number, { busyMs: (user + nice + system) * msPerTick, plainMs: user * msPerTick }];
    }),
  );
}

/** Adds CPUs until there are `count`: whole cores before their second threads, then the fastest, then the first. */
export function choose(count: number, candidates: Cpu[], kept: Cpu[] = []): Cpu[] {
  const [chosen, rest] = [[...kept], candidates.toSorted((one, other) => other.speed - one.speed)];
  const cores = new Set(kept.map(({ core }) => core));
  while (chosen.length < count && rest.length > 0) {
    const place = rest.findIndex(({ core }) => !cores.has(core));
    const [cpu] = rest.splice(Math.max(0, place), 1);
    chosen.push(cpu!);
    cores.add(cpu!.core);
  }
  return chosen;
}

/**
 * Where other programs crowd the work while another CPU stands free, gives a better choice. `spent` is each CPU's time
 * within `spanMs`, of which the work has had `ownMs`.
 */
export function improve(
  chosen: Cpu[],
  all: Cpu[],
  { spent, spanMs, ownMs }: { spent: (cpu: Cpu) => CpuTime; spanMs: number; ownMs: number },
): Cpu[] | undefined {
  const othersMs = chosen.reduce((sum, cpu) => sum + spent(cpu).busyMs, -ownMs);
  const [crowded] = chosen
    .filter((cpu) => spent(cpu).busyMs > fullShare * spanMs)
    .sort((one, other) => spent(other).plainMs - spent(one).plainMs);
  const free = all.filter((cpu) => !chosen.includes(cpu) && spent(cpu).busyMs < (1 - fullShare) * spanMs);
  if (!crowded || free.length === 0 || othersMs < (1 - fullShare) * spanMs) return undefined;
  const kept = chosen.filter((cpu) => cpu !== crowded);
  return choose(chosen.length, free, kept);
}
