/** A part of what a PC has, or a fixed number of cores or bytes. */
export type Amount = { percent: number } | { fixed: number };

/** Calendar days, counted from 1970-01-01, with both ends included. */
export interface DateRange {
  firstDay: number;
  lastDay: number;
}

export interface Window {
  /** The days on which it opens, in order, from 0 for Monday to 6 for Sunday. */
  days: number[];
  /** Minutes after midnight. Where `toMinute` is the smaller, the window closes on the next day. */
  fromMinute: number;
  toMinute: number;
  idleAfterMs?: number;
  cores?: Amount;
}

/** What one pool's agents obey, with everything inherited filled in. */
export interface Rules {
  readonly idleAfterMs: number;
  /** From 0 to 1 of all cores. */
  readonly maxOtherCpu: number;
  readonly keepFreeMemory: Amount;
  readonly keepFreeDiskBytes: number;
  readonly cores: Amount;
  /** How long a yield may hold a long record. Zero where nothing is held. */
  readonly holdForMs: number;
  /** What all the held records of a PC may keep. */
  readonly holdMemory: Amount;
  readonly onBattery: boolean;
  readonly maxTemperatureC: number | undefined;
  readonly blockingPrograms: string[];
  /** For each agent. Undefined where there is no cap. */
  readonly transferBytesPerSecond: number | undefined;
  readonly network: boolean;
  readonly sandbox: 'full' | 'basic';
  readonly wakeOnLan: boolean;
  /** Undefined for each PC's own. */
  readonly timezone: string | undefined;
  /** With none, any time will do. Where several are open, the last one counts. */
  readonly windows: Window[];
  readonly holidays: DateRange[];
  readonly blackouts: DateRange[];
}

export interface Policy {
  default: Rules;
  pools: ReadonlyMap<string, Rules>;
  /** For all agents together. Undefined where there is no cap. */
  fleetTransferBytesPerSecond: number | undefined;
}

export const policyLimits = {
  pools: 500,
  windowsPerPool: 100,
  datesPerList: 1000,
  blockingPrograms: 100,
  valueLength: 200,
  nesting: 8,
} as const;

/** An agent follows its first pool, even where only a later one has a table. */
export function rulesFor(policy: Policy, pools: readonly string[]): Rules {
  return policy.pools.get(pools[0] ?? '') ?? policy.default;
}

export function bytesOf(memory: Amount, totalBytes: number): number {
  return 'percent' in memory ? (totalBytes * memory.percent) / 100 : memory.fixed;
}

export function isNone(amount: Amount): boolean {
  return ('percent' in amount ? amount.percent : amount.fixed) === 0;
}
