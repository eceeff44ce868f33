export type PresenceFact =
  /** The shortest time without input among all logins: zero during input, and Infinity with nobody logged in. */
  | { idleMs: number }
  /** In use whatever the input, as in "a film or call is playing". It is a `fault` where the agent cannot tell. */
  | { inUse: string; fault?: boolean };

/** What an agent knows of its PC at one moment. */
export interface Facts {
  presence: PresenceFact;
  /** A server: presence, windows and other programs' load do not count. */
  dedicated: boolean;
  /** The person at the desk has paused the agent until this time since 1970, which may be Infinity. */
  pausedUntil: number | undefined;
  timezone: string;
  cores: number;
  /** Other programs' smoothed load, from 0 to 1 of all cores. */
  otherCpu: number;
  totalMemoryBytes: number;
  /** Free memory, and what the runners would give back if they stopped. */
  freeMemoryBytes: number;
  runnerMemoryBytes: number;
  freeDiskBytes: number;
  onBattery: boolean;
  temperatureC: number | undefined;
  blockingProgram: string | undefined;
}
