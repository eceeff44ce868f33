// Needs and offers as the command line and the dashboard write them. It is bundled into the page, so it uses no library.
import { countOf, formatSize } from '@idlegrid/basics/units';
import type { OptionValues } from './job-options.ts';
import type { AgentSummary } from './reports.ts';

export const systemNames = { linux: 'Linux', windows: 'Windows' };

/** Empty for a job that any PC will do for. */
export function describeNeeds({ os, cores, diskBytes, programs }: OptionValues): string {
  const parts = [
    os && systemNames[os],
    cores > 1 && countOf(cores, 'core'),
    diskBytes && `${formatSize(diskBytes)} disk`,
    ...(programs ?? []),
  ];
  return parts.filter(Boolean).join(', ');
}

/** Without its programs. */
export function describeOffer({ os, cores, memoryBytes, diskBytes }: NonNullable<AgentSummary['offer']>): string {
  const room = `${countOf(cores, 'core')}, ${formatSize(memoryBytes)} memory, ${formatSize(diskBytes)} disk`;
  return os ? `${systemNames[os]}, ${room}` : room;
}
