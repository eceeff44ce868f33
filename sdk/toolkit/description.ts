import { formatSize, GridError } from '@idlegrid/basics';
import { limits, platformsOf, Toolkits, type PlatformName, type Toolkit } from '@idlegrid/protocol';
import type { PackedBuild } from './archive.ts';

export interface PackedToolkit extends Toolkit {
  builds: Partial<Record<PlatformName, PackedBuild>>;
}

/** A task's toolkits as the coordinator takes them. Refuses a set that no PC could use. */
export function describeToolkits(packed: PackedToolkit[]): Toolkit[] | undefined {
  if (packed.length === 0) return undefined;
  if (packed.length > limits.toolkitsPerTask)
    throw new GridError(`A task may have ${limits.toolkitsPerTask} toolkits. Put some of them in one folder.`);
  const toolkits = Toolkits.parse(packed);
  const shared = platformsOf({ toolkits })!;
  if (shared.length === 0) {
    const each = toolkits.map(({ name, builds }) => `"${name}" is for ${Object.keys(builds).join(' and ') || 'none'}`);
    throw new GridError(`No platform has all of the task's toolkits: ${each.join(', ')}. Give each for the same one.`);
  }
  for (const platform of shared) {
    const bytes = toolkits.reduce((sum, { builds }) => sum + builds[platform]!.roomBytes, 0);
    if (bytes <= limits.toolkitBytes) continue;
    throw new GridError(
      `The task's toolkits for ${platform} come to ${formatSize(bytes)}, and the limit is ` +
        `${formatSize(limits.toolkitBytes)}. Leave out what it does not use.`,
    );
  }
  return toolkits;
}
