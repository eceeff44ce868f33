// The command line and the dashboard say these alike. It is bundled into the page, so it uses no library.
import { formatDuration } from '@idlegrid/basics/units';
import type { DiskUse } from './routes/disk.ts';

export const diskKinds: Record<keyof DiskUse['kinds'], { title: string; goes: string }> = {
  records: { title: 'Records and results', goes: 'with their job' },
  logs: { title: 'Logs', goes: 'with their job' },
  code: { title: "Tasks' code and files", goes: 'about an hour after their last job' },
  other: { title: 'Indexes, audit log and the rest', goes: 'indexes with their jobs; the audit log stays' },
  inputs: { title: 'Input files', goes: 'once their records have results' },
  outputs: { title: 'Output files', goes: 'a week after they are fetched, or with their job' },
  toolkits: { title: 'Toolkits', goes: '14 days after their last job, or sooner on a full disk' },
};

export function describeRetention(retain: DiskUse['retain']): string {
  if (retain === 'keep') return 'kept until deleted';
  return retain === 'archive' ? 'archived once ended' : `deleted ${formatDuration(retain)} after ending`;
}
