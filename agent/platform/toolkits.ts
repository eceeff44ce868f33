import { delimiter, join } from 'node:path';
import { toolkitPlaceholder } from '@idlegrid/protocol';
import type { PlacedToolkit } from './platform.ts';

/** The variables that toolkits set, and the PATH with their folders first. `source` is where the tree finds each. */
export function toolkitVariables(
  toolkits: PlacedToolkit[] = [],
  usualPath: string | undefined,
): Record<string, string> {
  if (toolkits.length === 0) return {};
  const variables = toolkits
    .toReversed()
    .flatMap(({ env, source }) =>
      Object.entries(env).map(([name, value]) => [name, value.replaceAll(toolkitPlaceholder, () => source)] as const),
    );
  const folders = toolkits.flatMap(({ path, source }) => path.map((folder) => join(source, folder)));
  return { ...Object.fromEntries(variables), PATH: [...folders, usualPath].filter(Boolean).join(delimiter) };
}
