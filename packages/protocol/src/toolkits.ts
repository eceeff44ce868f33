// A toolkit is a folder of software that travels with a task, as one gzipped tar for each platform.
import * as z from 'zod';
import { limits } from './limits.ts';
import { isWindows, platforms, type PlatformName } from './platforms.ts';
import { Count, Hash } from './shapes.ts';
import { whyNotInToolkit } from './toolkit-entries.ts';

/** In a variable's value, it stands for the place of the toolkit on the PC. */
export const toolkitPlaceholder = '{toolkit}';

/** Where the full Linux sandbox shows a toolkit. Elsewhere, its place differs from PC to PC. */
export function linuxPrefixOf(name: string): string {
  return `/opt/toolkits/${name}`;
}

const PathFolder = z
  .string()
  .refine((folder) => folder === '.' || (!folder.includes(';') && !whyNotInToolkit(folder, true)), 'must be a folder');

/** How a task finds what is in a toolkit. */
export const ToolkitLayout = z.object({
  /** Its folders that go first on the PATH, in order. `.` is the toolkit itself. */
  path: z.array(PathFolder).max(20),
  env: z
    .record(
      z.string().regex(/^(?!path$)[a-z_]\w{0,99}$/i),
      z
        .string()
        .max(4096)
        .regex(/^[^\0]*$/),
    )
    .refine((env) => JSON.stringify(env).length <= limits.paramsBytes, 'must be 64KB at most'),
  /** It works only at `linuxPrefixOf` its name, so only in the full sandbox. */
  needsPrefix: z.boolean().optional(),
  /** It holds only scripts and data for a module, and no link. So Node's permission model can confine its task. */
  isPlain: z.boolean().optional(),
});
export type ToolkitLayout = z.infer<typeof ToolkitLayout>;

export const ToolkitBuild = ToolkitLayout.extend({
  /** Of its archive, in the folder of files. */
  hash: Hash,
  bytes: Count.max(limits.toolkitBytes),
  /** Of what is in it, by `contentsLine`. A PC checks with it that a folder is still as it was unpacked. */
  contentsHash: Hash,
  /** What it takes on a disk once unpacked, by `roomFor`. A PC unpacks no more than this. */
  roomBytes: Count.max(limits.toolkitBytes),
  /** The names of the programs in its `path`. */
  programs: z.array(z.string().max(255)).max(limits.toolkitPrograms),
});
export type ToolkitBuild = z.infer<typeof ToolkitBuild>;

export const Toolkit = z.object({
  name: z.string().regex(/^[a-z][a-z\d-]{0,31}$/),
  builds: z.partialRecord(z.enum(platforms), ToolkitBuild),
  /** Why it has no build for a platform, where there is more to say than that none was given. */
  whyNot: z.partialRecord(z.enum(platforms), z.string().max(limits.errorLength)).optional(),
});
export type Toolkit = z.infer<typeof Toolkit>;

/** The first comes first on the PATH, and its variables win. */
export const Toolkits = z
  .array(Toolkit)
  .min(1)
  .max(limits.toolkitsPerTask)
  .refine((toolkits) => new Set(toolkits.map(({ name }) => name)).size === toolkits.length, 'must differ in name')
  .refine(
    (toolkits) => platforms.every((each) => roomOn(each, toolkits) <= limits.toolkitBytes),
    'must be 8GB at most',
  );

export function roomOn(platform: PlatformName, toolkits: Toolkit[]): number {
  return toolkits.reduce((sum, { builds }) => sum + (builds[platform]?.roomBytes ?? 0), 0);
}

type Equipped = { toolkits?: Toolkit[] };

/** The platforms that a task has every toolkit for. Nothing where it has no toolkits, and so runs on any machine. */
export function platformsOf({ toolkits }: Equipped): PlatformName[] | undefined {
  return toolkits && platforms.filter((platform) => toolkits.every(({ builds }) => builds[platform]));
}

/** Of all its toolkits, for all platforms. */
export function archivesOf({ toolkits = [] }: Equipped): ToolkitBuild[] {
  return toolkits.flatMap(({ builds }) => Object.values(builds));
}

/** Whether its toolkits may hold native code, which only the full sandbox confines. */
export function bringsPrograms(task: Equipped): boolean {
  return archivesOf(task).some(({ isPlain }) => !isPlain);
}

/** Whether one of a task's toolkits puts a program of that name on the PATH. */
export function toolkitsProvide({ toolkits = [] }: Equipped, platform: PlatformName, program: string): boolean {
  const wanted = program.toLowerCase();
  const isWanted = (name: string): boolean =>
    isWindows(platform)
      ? [name, name.replace(/\.\w+$/, '')].some((each) => each.toLowerCase() === wanted)
      : name === program;
  return toolkits.some(({ builds }) => builds[platform]?.programs.some(isWanted));
}
