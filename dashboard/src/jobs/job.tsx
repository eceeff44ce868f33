import { countOf } from '@idlegrid/basics/units';
import type { JobDetail, JobSummary } from '@idlegrid/protocol';
import { describeRetention } from '@idlegrid/protocol/disk-in-words';
import { describeNeeds } from '@idlegrid/protocol/needs-in-words';
import type { VNode } from 'preact';
import { useLive } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { Card, Facts, Loaded, Notice, Page, State } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { linkTo } from '../place.ts';
import { formatAmount, formatCount, formatMoment, formatSize, formatSpan } from '../words.ts';
import { Contributions } from './contributions.tsx';
import { JobControls } from './controls.tsx';
import { Files } from './files.tsx';
import { JobTable, Progress } from './job-table.tsx';
import { Logs, Rejects } from './output.tsx';
import { Versions } from './versions.tsx';

export function JobPage({ id }: { id: string }): VNode {
  return <Loaded live={useLive('getJob', { id }, 1000)}>{(job) => <Job job={job} />}</Loaded>;
}

function Job({ job }: { job: JobDetail }): VNode {
  const may = useMay();
  const shares = useLive('listContributions', { id: job.id }, job.endedAt ? 60_000 : 3000);
  const lead = (
    <>
      <State of={job.state} /> {job.kind} <span class="id">{job.id}</span>
      {job.parent && (
        <>
          , part of <a href={linkTo(`jobs/${job.parent}`)}>a workflow</a>
        </>
      )}
    </>
  );
  return (
    <Page title={job.name} lead={lead} actions={may('controlJob') && <JobControls job={job} />}>
      <Troubles job={job} />
      <Figures job={job} />
      {job.descendants.length > 0 && <Workflow job={job} />}
      <Versions job={job} />
      {may('groupRejections') && job.kind === 'map' && job.rejected > 0 && <Rejects job={job} />}
      {(job.layout?.format === 'files' || job.output !== null) && job.total > 0 && <Files job={job} />}
      <div class="halves">
        <Card title="PCs that helped" lead="Records finished by each.">
          <Loaded live={shares}>{(data) => <Contributions shares={data} />}</Loaded>
        </Card>
        <Settings job={job} />
      </div>
      {job.chunks.length > 0 && <Chunks chunks={job.chunks} />}
      {may('getLogs') && <Logs job={job} />}
    </Page>
  );
}

function Troubles({ job: { state, reason, leftOut, error, verification, interruptions } }: { job: JobDetail }): VNode {
  return (
    <>
      {reason && <Notice tone="plain">{reason}</Notice>}
      {leftOut && <Notice tone="plain">{leftOut}</Notice>}
      {state === 'failed' && (
        <Notice tone="bad">
          <div>
            {error?.message ?? 'It failed. The view role is not told why, because an error may quote a record.'}
            {error?.stack && <pre>{error.stack}</pre>}
          </div>
        </Notice>
      )}
      {interruptions?.remedy && (
        <Notice tone="warn">
          Interruptions have cost {formatSpan(interruptions.lostMs)} of work. {interruptions.remedy}
        </Notice>
      )}
      {verification && verification.wrongAgents.length > 0 && (
        <Notice tone="warn">
          Checking found wrong results from {verification.wrongAgents.join(', ')}. That part of the job is done again
          elsewhere.
        </Notice>
      )}
      {verification?.unrepeatable && (
        <Notice tone="warn">Three PCs gave three answers, so the task is not repeatable. Checking has stopped.</Notice>
      )}
    </>
  );
}

function Figures({ job }: { job: JobDetail }): VNode {
  const { endedAt, remainingMs, interruptions } = job;
  return (
    <section class="card" aria-label="Progress">
      <Progress job={job} />
      <Facts
        large
        of={{
          Results: formatCount(job.results),
          'Records with results': job.withResults !== job.results && formatCount(job.withResults),
          Skipped: formatCount(job.skipped),
          Rejected: formatCount(job.rejected),
          Confirmed: job.verification && formatCount(job.verification.confirmed),
          Interrupted: interruptions && countOf(interruptions.count, 'time'),
          Held: interruptions !== null && interruptions.held > 0 && countOf(interruptions.held, 'time'),
          'Work lost': interruptions && (interruptions.lostMs > 0 ? formatSpan(interruptions.lostMs) : 'none'),
          'Records/s': endedAt === null && formatAmount(job.recordsPerSecond),
          'Time left': endedAt === null && (remainingMs === null ? 'not known' : formatSpan(remainingMs)),
          Took: endedAt !== null && formatSpan(endedAt - job.createdAt),
        }}
      />
    </section>
  );
}

function Settings({
  job: { options, schedule, savesTo, submitter, team, createdAt, endedAt, stored },
}: {
  job: JobDetail;
}): VNode {
  return (
    <Card title="Details">
      <Facts
        of={{
          Submitted: `${formatMoment(createdAt)}, by ${submitter}`,
          Team: team,
          Schedule: schedule && <a href={linkTo('schedules', { name: schedule, team })}>{schedule}</a>,
          Output: savesTo,
          Ended: endedAt && formatMoment(endedAt),
          Stored: stored && `${formatSize(stored.bytes)}, ${describeRetention(options.retain)}`,
          Pool: options.pool ?? 'any',
          Priority: options.priority,
          Retries: options.retries,
          'Time limit': `${formatSpan(options.timeoutMs)} a record`,
          Memory: formatSize(options.memoryBytes),
          Needs: describeNeeds(options) || null,
          Network: options.network ? 'yes' : 'no',
          Checked: options.verify > 0 && `${formatAmount(100 * options.verify)}% of the records`,
        }}
      />
    </Card>
  );
}

function Workflow({ job }: { job: JobDetail }): VNode {
  const children = Map.groupBy(job.descendants, ({ parent }) => parent);
  const depths = new Map<string, number>();
  const inside = (id: string, depth: number): JobSummary[] =>
    (children.get(id) ?? []).flatMap((child) => {
      depths.set(child.id, depth);
      return [child, ...inside(child.id, depth + 1)];
    });
  const jobs = inside(job.id, 0);
  return (
    <Card
      title="Workflow"
      lead={job.omittedDescendants > 0 && `It has ${countOf(job.omittedDescendants, 'more job')} than these.`}
    >
      <JobTable label="Workflow" jobs={jobs} depths={depths} />
    </Card>
  );
}

function Chunks({ chunks }: { chunks: JobDetail['chunks'] }): VNode {
  return (
    <Card title="Chunks under way">
      <Table
        label="Chunks under way"
        rows={chunks}
        keyOf={({ agent, first }) => `${first} ${agent}`}
        pageSize={10}
        columns={[
          { title: 'PC', kind: 'name', cell: ({ agent }) => agent },
          {
            title: 'State',
            kind: 'plain',
            cell: ({ started, held }) => <State of={held ? 'held' : started ? 'running' : 'in reserve'} />,
          },
          { title: 'Records', cell: ({ first, count }) => `${formatCount(first + 1)}–${formatCount(first + count)}` },
          { title: 'Since', cell: ({ since }) => formatMoment(since) },
          { title: 'Attempt', kind: 'number', cell: ({ attempt }) => attempt },
        ]}
      />
    </Card>
  );
}
