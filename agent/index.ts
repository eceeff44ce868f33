import { hostAgent } from './host.ts';
import type { AgentOptions } from './options.ts';
import { loadPlatform } from './platform/index.ts';
import { scriptRuntime } from './script-runtime.ts';

export type { AgentOptions };

/** Runs an agent in this process, until the signal tells it to hand its work back or its options tell it to exit. */
export async function runAgent(options: AgentOptions): Promise<void> {
  await hostAgent(await loadPlatform(), scriptRuntime(), options);
}
