import { formatSize, GridError } from '@idlegrid/basics';
import { limits, platforms, platformsOf, roomOn, Toolkits, type PlatformName, type Toolkit } from '@idlegrid/protocol';
import type { PackedBuild } from './archive.ts';

export interface PackedToolkit extends Toolkit {
  builds: Partial<Record<PlatformName, PackedBuild>>;
}

/** A task's toolkits as the coordinator takes them. Refuses a set that no PC could use. */
export function describeToolkits(toolkits: PackedToolkit[]): Toolkit[] | undefined {
  if (toolkits.length === 0) return undefined;
  if (toolkits.length > limits.toolkitsPerTask)
    throw new GridError(`A task may have ${limits.toolkitsPerTask} toolkits. Put some of them in one folder.`);
  if (platformsOf({ toolkits })!.length === 0) {
    const each = toolkits.map(({ name, builds }) => `"${name}" is for ${Object.keys(builds).join(' and ') || 'none'}`);
    throw new GridError(`No platform has all of the task's toolkits: ${each.join(', ')}. Give each for the same one.`);
  }
  for (const platform of platforms) {
    const bytes = roomOn(platform, toolkits);
    if (bytes <= limits.toolkitBytes) continue;
    throw new GridError(
      `The task's toolkits for ${platform} come to ${formatSize(bytes)}, and the limit is ` +
        `${formatSize(limits.toolkitBytes)}. Leave out what it does not use.`,
    );
  }
  return Toolkits.parse(toolkits);
}
