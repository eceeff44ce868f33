import { countOf } from '@idlegrid/basics/units';
import type { JobSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useSeesAllTeams } from '../api/me.ts';
import { State } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { linkTo } from '../place.ts';
import { formatCount, formatMoment, formatSpan } from '../words.ts';

export function Progress({ job: { done, total, totalIsFinal, state, name } }: { job: JobSummary }): VNode {
  return (
    <div class="progress">
      <progress
        class={state}
        aria-label={`Progress of ${name}`}
        max={total || 1}
        value={state === 'done' ? total || 1 : done}
      />
      <small class="quiet">
        {formatCount(Math.floor(done))} of {formatCount(total)}
        {totalIsFinal ? '' : ' so far'}
      </small>
    </div>
  );
}

/** How it stands, in a line. */
function Standing({ job }: { job: JobSummary }): VNode {
  const { state, endedAt, createdAt, remainingMs, reason, error, rejected, agents } = job;
  const underWay = [
    agents > 0 && `On ${countOf(agents, 'PC')}.`,
    remainingMs !== null && `About ${formatSpan(remainingMs)} left.`,
    reason,
  ];
  const ended = endedAt !== null && `Ended ${formatMoment(endedAt)}, after ${formatSpan(endedAt - createdAt)}`;
  return (
    <>
      {ended || underWay.filter(Boolean).join(' ')}
      {state === 'failed' && error && <span class="warning bad clipped">{error.message}</span>}
      {rejected > 0 && <span class="warning">{countOf(rejected, 'record')} rejected</span>}
    </>
  );
}

interface Props {
  label: string;
  jobs: JobSummary[];
  /** For a workflow's tree: how deep each job lies. */
  depths?: Map<string, number>;
  pageSize?: number;
}

export function JobTable({ label, jobs, depths, pageSize }: Props): VNode {
  const showsTeam = useSeesAllTeams() && !depths;
  const nameOf = ({ id, name, kind, submitter, createdAt }: JobSummary): VNode => (
    <div class={depths?.get(id) ? 'job branch' : 'job'} style={{ '--depth': Math.min(8, depths?.get(id) ?? 0) }}>
      <a href={linkTo(`jobs/${id}`)}>{name}</a>
      <small class="quiet">{depths ? kind !== name && kind : `${submitter}, ${formatMoment(createdAt)}`}</small>
    </div>
  );
  return (
    <Table
      label={label}
      rows={jobs}
      keyOf={({ id }) => id}
      pageSize={pageSize}
      columns={[
        { title: 'Job', kind: 'name', cell: nameOf },
        showsTeam && { title: 'Team', cell: ({ team }) => <a href={linkTo('jobs', { team })}>{team}</a> },
        { title: 'State', kind: 'plain', cell: ({ state }) => <State of={state} /> },
        { title: 'Progress', kind: 'wide', cell: (job) => <Progress job={job} /> },
        { title: 'How it stands', kind: 'wide', cell: (job) => <Standing job={job} /> },
      ]}
    />
  );
}
