import type { Rules } from './rules.ts';

/** What holds where a policy says nothing. */
export const builtInRules: Rules = {
  idleAfterMs: 5 * 60_000,
  maxOtherCpu: 0.25,
  keepFreeMemory: { fixed: 2 * 2 ** 30 },
  keepFreeDiskBytes: 2 ** 30,
  cores: { percent: 100 },
  holdForMs: 0,
  holdMemory: { percent: 25 },
  onBattery: false,
  maxTemperatureC: undefined,
  blockingPrograms: [],
  transferBytesPerSecond: undefined,
  network: false,
  sandbox: 'full',
  wakeOnLan: false,
  timezone: undefined,
  windows: [],
  holidays: [],
  blackouts: [],
};

/** The policy of a new grid: the same rules, as a file to start from. */
export const builtInPolicyText = `# When and how hard PCs may work. Any input stops work at once, whatever this file says.
# Try a change with "idlegrid policy check FILE", then "idlegrid policy apply FILE".

[default]
idle_after = "5m"          # without input
max_other_cpu = "25%"      # other programs' load, smoothed
keep_free_memory = "2GB"   # a size or a percentage
keep_free_disk = "1GB"
cores = "100%"             # a percentage or a count
on_battery = false
network = false            # whether jobs that ask for the network get it
# hold_for = "12h"         # freeze long records in memory while someone is there, instead of killing them
# hold_memory = "25%"
# max_temperature = "85C"
# blocking_programs = ["blender", "obs"]
# max_transfer = "5MB/s"   # for each agent
# holidays = ["2030-12-24..2030-12-26"]   # open all day
# blackout = ["2030-06-30"]               # no work at all

# An agent follows its first pool. What the pool does not set comes from [default].
# [pool.sales]
# timezone = "Europe/Tirane"   # otherwise each PC's own

# With no window, any idle time will do.
# [[pool.sales.window]]
# days = "mon-fri"         # the days on which the window opens
# from = "18:00"
# to = "07:30"

# [[pool.sales.window]]
# days = "sat-sun"         # all day

# [fleet]
# max_transfer = "50MB/s"  # for all agents together
`;
