import type { VNode } from 'preact';
import { useLive } from '../api/live.ts';
import { Snippet } from '../parts/action.tsx';
import { useBatches } from '../parts/batches.tsx';
import { Empty, Loaded, Page } from '../parts/layout.tsx';
import { JobTable } from './job-table.tsx';

const limit = 50;

export function NoJobs(): VNode {
  return (
    <Empty>
      <p>There are no jobs yet. Start one from a terminal, and it appears here.</p>
      <Snippet text="idlegrid run task.ts --input people.csv --output results.csv" />
    </Empty>
  );
}

export function JobsPage(): VNode {
  const { before, pager } = useBatches<string>();
  const jobs = useLive('listJobs', { limit, before }, 1500);
  return (
    <Page title="Jobs" lead="Newest first.">
      <section class="card">
        <Loaded live={jobs}>
          {(rows) => (rows.length === 0 && !before ? <NoJobs /> : <JobTable label="Jobs" jobs={rows} />)}
        </Loaded>
        {pager(jobs.data?.[limit - 1]?.id)}
      </section>
    </Page>
  );
}
