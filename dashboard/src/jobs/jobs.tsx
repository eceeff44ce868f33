import type { JobState, Params } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { useLive, useSettled } from '../api/live.ts';
import { Snippet } from '../parts/action.tsx';
import { useBatches } from '../parts/batches.tsx';
import { Empty, Loaded, Page } from '../parts/layout.tsx';
import { linkTo, useFilter } from '../place.ts';
import { capitalised } from '../words.ts';
import { JobTable } from './job-table.tsx';

const limit = 50;
const states: JobState[] = ['running', 'waiting', 'pending', 'paused', 'done', 'failed', 'cancelled'];

export function NoJobs(): VNode {
  return (
    <Empty>
      <p>There are no jobs yet. Start one from a terminal, and it appears here.</p>
      <Snippet text="idlegrid run task.ts --input people.csv --output results.csv" />
    </Empty>
  );
}

/** The list as it was last seen, with its filters and its page. */
export let lastList = linkTo('jobs');

export function JobsPage({ query }: { query: URLSearchParams }): VNode {
  const inside = query.get('inside') || undefined;
  const filter: Params<'listJobs'> = {
    rejected: query.get('rejected') === 'yes' || undefined,
    state: states.find((state) => state === query.get('state')),
    search: query.get('search') || undefined,
    schedule: query.get('schedule') || undefined,
    team: query.get('team') || undefined,
  };
  const { before, pager } = useBatches();
  const isFiltered = Object.values(filter).some(Boolean);
  const search = useSettled(filter.search);
  // One more than is shown tells whether there are older ones. A filter may read every job, so it is asked less often.
  const jobs = useLive(
    'listJobs',
    { ...filter, inside, search, limit: limit + 1, before: before?.toString() },
    isFiltered ? 5000 : 1500,
  );
  const isCurrent = jobs.isCurrent && search === filter.search;
  useEffect(() => {
    // A list of parts goes with its workflow.
    if (!inside) lastList = linkTo('jobs', Object.fromEntries(query));
  }, [query]);

  return (
    <Page title="Jobs" lead={inside ? <PartsLead id={inside} /> : 'Newest first.'}>
      <section class="card" aria-busy={!isCurrent}>
        <Filters ofParts={inside !== undefined} />
        <Loaded live={jobs}>
          {(rows) => {
            if (rows.length > 0) return <JobTable label="Jobs" jobs={rows.slice(0, limit)} />;
            if (before !== undefined) return <Empty>There are no older jobs.</Empty>;
            return isFiltered || inside ? <Empty>No job matches.</Empty> : isCurrent && <NoJobs />;
          }}
        </Loaded>
        {pager(jobs.data?.[limit] && jobs.data[limit - 1]!.number, isCurrent)}
      </section>
    </Page>
  );
}

function PartsLead({ id }: { id: string }): VNode {
  const name = useLive('getJob', { id }, Infinity).data?.name ?? id;
  return (
    <>
      The parts of <a href={linkTo(`jobs/${id}`)}>{name}</a>, the last first.
    </>
  );
}

function Filters({ ofParts }: { ofParts: boolean }): VNode {
  const resets = ['before'];
  const [search, setSearch] = useFilter('search', { isTyped: true, resets });
  const [state, setState] = useFilter<string>('state', { choices: ['', ...states], resets });
  const [schedule, setSchedule] = useFilter('schedule', { resets });
  const [team, setTeam] = useFilter('team', { resets });
  const [rejected, setRejected] = useFilter('rejected', { choices: ['', 'yes'], resets });
  const known = useLive('listSchedules', {}, 60_000).data?.map(({ name }) => name) ?? [];
  // A schedule's jobs outlast it.
  const schedules = [...new Set([...known, schedule])].filter(Boolean);
  return (
    <div class="toolbar">
      <input
        type="search"
        aria-label="Search the jobs"
        placeholder="Name, id, key, submitter"
        maxLength={200}
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
      />
      <select aria-label="State" value={state} onChange={({ currentTarget }) => setState(currentTarget.value)}>
        <option value="">Every state</option>
        {states.map((each) => (
          <option key={each} value={each}>
            {capitalised(each)}
          </option>
        ))}
      </select>
      <select
        aria-label="Rejections"
        value={rejected}
        onChange={({ currentTarget }) => setRejected(currentTarget.value as typeof rejected)}
      >
        <option value="">With or without rejections</option>
        <option value="yes">With rejected records</option>
      </select>
      {schedules.length > 0 && !ofParts && (
        <select
          aria-label="Schedule"
          value={schedule}
          onChange={({ currentTarget }) => setSchedule(currentTarget.value)}
        >
          <option value="">Any schedule, or none</option>
          {schedules.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      )}
      {team && (
        <button aria-label={`Only the team ${team}. Show every team`} onClick={() => setTeam('')}>
          Team {team} ✕
        </button>
      )}
    </div>
  );
}
