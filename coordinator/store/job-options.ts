import { defaultJobOptions, type JobOptions } from '@idlegrid/protocol';

/** A row leaves out the options that have these values. They are part of the format, whatever the defaults become. */
const implied: Partial<JobOptions> = {
  pool: null,
  priority: 0,
  retries: 2,
  retryDelayMs: 0,
  timeoutMs: 600_000,
  memoryBytes: 512 * 2 ** 20,
  cores: 1,
  diskBytes: null,
  programs: null,
  os: null,
  network: false,
  concurrency: 1,
  maxRejects: 1000,
  verify: 0,
  retain: 'keep',
};

const texts = new WeakMap<JobOptions, string>();

/** Jobs that are submitted together share one options object, so its text is made once. */
export function optionsText(options: JobOptions): string {
  return texts.getOrInsertComputed(options, () =>
    JSON.stringify(options, (name, value: unknown) =>
      value === implied[name as keyof JobOptions] ? undefined : value,
    ),
  );
}

export function readOptions(text: string): JobOptions {
  return { ...defaultJobOptions, ...implied, ...(JSON.parse(text) as Partial<JobOptions>) };
}
