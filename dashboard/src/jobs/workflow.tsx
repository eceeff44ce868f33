import { countOf } from '@idlegrid/basics/units';
import type { JobDetail, JobSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { Card } from '../parts/layout.tsx';
import { linkTo } from '../place.ts';
import { formatCount } from '../words.ts';
import { JobTable } from './job-table.tsx';

export function Workflow({ job }: { job: JobDetail }): VNode {
  const children = Map.groupBy(job.descendants, ({ parent }) => parent);
  const depths = new Map<string, number>();
  const inside = (id: string, depth: number): JobSummary[] =>
    (children.get(id) ?? []).flatMap((child) => {
      depths.set(child.id, depth);
      return [child, ...inside(child.id, depth + 1)];
    });
  const jobs = inside(job.id, 0);
  const isCut = job.omittedDescendants > 0;
  return (
    <Card
      title="Workflow"
      lead={
        isCut &&
        `${formatCount(jobs.length)} of its ${countOf(job.parts, 'job')}: the first ones, and those in trouble.`
      }
      actions={isCut && <a href={linkTo('jobs', { inside: job.id })}>Search its parts</a>}
    >
      <JobTable label="Workflow" jobs={jobs} depths={depths} />
    </Card>
  );
}
