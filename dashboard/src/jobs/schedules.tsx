import type { ScheduleSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { call } from '../api/client.ts';
import { useLive } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { Snippet } from '../parts/action.tsx';
import { Ask } from '../parts/dialog.tsx';
import { Empty, Loaded, Page, State } from '../parts/layout.tsx';
import { Table, type Column } from '../parts/table.tsx';
import { linkTo } from '../place.ts';
import { formatMoment } from '../words.ts';
import { RunNow } from './schedule-history.tsx';

const columns: Column<ScheduleSummary>[] = [
  {
    title: 'Schedule',
    kind: 'name',
    sortBy: ({ name }) => name,
    cell: ({ name }) => (
      <a href={linkTo('schedules', { name })}>
        <strong>{name}</strong>
      </a>
    ),
  },
  {
    title: 'When',
    kind: 'wide',
    cell: ({ cron, timezone, overlap, catchUp }) => (
      <>
        <code>{cron}</code>
        <small class="quiet">
          {[timezone, overlap && 'runs may overlap', catchUp && 'makes up a missed run'].filter(Boolean).join(', ')}
        </small>
      </>
    ),
  },
  {
    title: 'Next run',
    sortBy: ({ nextAt }) => nextAt ?? Number.MAX_SAFE_INTEGER,
    cell: ({ nextAt, putOff }) => (
      <>
        {nextAt === null ? 'never' : formatMoment(nextAt)}
        {putOff && <small class="quiet">It waits: {putOff}</small>}
      </>
    ),
  },
  {
    title: 'Last run',
    cell: ({ lastAt, lastJob, lastState }) => {
      if (lastAt === null) return 'not yet';
      if (lastState === null) return formatMoment(lastAt);
      return (
        <>
          <a href={linkTo(`jobs/${lastJob}`)}>{formatMoment(lastAt)}</a> <State of={lastState} />
        </>
      );
    },
  },
];

const actions: Column<ScheduleSummary> = {
  title: 'Actions',
  kind: 'buttons',
  cell: ({ name }) => (
    <>
      <RunNow name={name} />
      <Ask
        label="Remove"
        title={`Remove ${name}?`}
        verb="Remove"
        dangerous
        onSubmit={() => call('deleteSchedule', { name })}
      >
        <p>It will not run again, and its history goes. The jobs that it has started stay.</p>
      </Ask>
    </>
  ),
};

export function SchedulesPage(): VNode {
  const may = useMay();
  const schedules = useLive('listSchedules', {}, 3000);
  return (
    <Page title="Schedules" lead="Jobs that the coordinator starts by itself. Runs are shown in your own time zone.">
      <section class="card">
        <Loaded live={schedules}>
          {(rows) =>
            rows.length === 0 ? (
              <Empty>
                <p>There are no schedules. One holds its task's code, so it is added from a terminal:</p>
                <Snippet text="idlegrid schedule add --help" />
              </Empty>
            ) : (
              <Table
                label="Schedules"
                rows={rows}
                keyOf={({ name }) => name}
                columns={[...columns, may('deleteSchedule') && actions]}
              />
            )
          }
        </Loaded>
      </section>
    </Page>
  );
}
