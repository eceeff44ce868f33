import { countOf } from '@idlegrid/basics/units';
import type { JobSummary, Reply } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useAnswer, useLive } from '../api/live.ts';
import { Me } from '../api/me.ts';
import { Activity } from '../fleet/activity.tsx';
import { FirstPc } from '../fleet/first-pc.tsx';
import { Contributions } from '../jobs/contributions.tsx';
import { JobTable } from '../jobs/job-table.tsx';
import { NoJobs } from '../jobs/jobs.tsx';
import { Card, Empty, Facts, Loaded, Page } from '../parts/layout.tsx';
import { linkTo } from '../place.ts';
import { formatAmount, formatCount } from '../words.ts';
import { adviceFor } from './advice.ts';
import { recentJobs, verdictOn } from './verdict.ts';

type Fleet = Reply<'getFleet'>;

const jobsRead = 500;
const jobsCredited = 10;

export function OverviewPage({ fleet }: { fleet: Fleet }): VNode {
  const jobs = useLive('listJobs', { limit: jobsRead }, 3000);
  const hasPcs = Object.values(fleet.agents).some((count) => count > 0);
  const show = (all: JobSummary[]): VNode => {
    if (!hasPcs && all.length === 0) {
      return (
        <Page title="Welcome to Idlegrid" lead="The coordinator is running. Now it needs PCs.">
          <FirstPc />
        </Page>
      );
    }
    const recent = recentJobs(all, Date.now());
    const partial = recent.length === jobsRead;
    const { tone, headline, detail } = verdictOn(recent, { partial, anyUnfinished: fleet.unfinishedJobs > 0 });
    return (
      <>
        <header class={`verdict ${tone}`}>
          <h1>{headline}</h1>
          <p class="quiet">{detail}</p>
        </header>
        {hasPcs ? <Now fleet={fleet} /> : <FirstPc />}
        <div class="halves">
          <WhatToChange fleet={fleet} jobs={recent} />
          <WhoHelped jobs={recent} />
        </div>
        <Activity />
        <Card title="Recent jobs" actions={<a href={linkTo('jobs')}>All jobs</a>}>
          {all.length === 0 ? (
            <NoJobs />
          ) : (
            <JobTable label="Recent jobs" jobs={recent.length > 0 ? recent : all.slice(0, 5)} pageSize={8} />
          )}
        </Card>
      </>
    );
  };
  return <Loaded live={jobs}>{show}</Loaded>;
}

function Now({ fleet }: { fleet: Fleet }): VNode {
  const pcs = (state: keyof Fleet['agents']): VNode => (
    <a href={linkTo('fleet', { show: state })}>{formatCount(fleet.agents[state])}</a>
  );
  return (
    <section class="card" aria-label="Now">
      <Facts
        large
        of={{
          'PCs working': pcs('working'),
          Ready: pcs('ready'),
          Waiting: pcs('waiting'),
          Offline: pcs('offline'),
          'Cores at work': formatAmount(fleet.coresAtWork),
          'Records/s': formatAmount(fleet.recordsPerSecond),
        }}
      />
    </section>
  );
}

function WhatToChange({ fleet, jobs }: { fleet: Fleet; jobs: JobSummary[] }): VNode {
  const { release } = useContext(Me);
  const agents = useLive('listAgents', {}, 10_000);
  const describe = async (): Promise<Reply<'describePolicy'>> =>
    call('describePolicy', { body: { text: (await call('getPolicy', {})).text } });
  const pools = useAnswer('pools', describe, 300_000).data ?? [];
  return (
    <Card title="What to look at">
      <Loaded live={agents}>
        {(data) => {
          const advice = adviceFor({ fleet, agents: data, jobs, pools, release });
          if (advice.length === 0) return <Empty>Nothing needs you.</Empty>;
          return (
            <ul class="advice">
              {advice.map(({ tone, title, text, href }) => (
                <li class={tone}>
                  {href ? <a href={href}>{title}</a> : <strong>{title}</strong>}
                  <span class="quiet clipped">{text}</span>
                </li>
              ))}
            </ul>
          );
        }}
      </Loaded>
    </Card>
  );
}

function WhoHelped({ jobs }: { jobs: JobSummary[] }): VNode {
  const begun = jobs.filter(({ done }) => done > 0);
  const largest = begun.toSorted((a, b) => b.done - a.done).slice(0, jobsCredited);
  const addUp = async (): Promise<Reply<'listContributions'>> => {
    const sums = new Map<string, number>();
    for (const { id } of largest)
      for (const { agent, records } of await call('listContributions', { id }))
        sums.set(agent, (sums.get(agent) ?? 0) + records);
    return [...sums].map(([agent, records]) => ({ agent, records })).sort((a, b) => b.records - a.records);
  };
  const question = largest.map(({ id, endedAt }) => `${id} ${endedAt}`).sort();
  const shares = useAnswer(question.join(), addUp, largest.every(({ endedAt }) => endedAt) ? Infinity : 15_000);
  const which = begun.length > largest.length ? `the ${jobsCredited} largest recent jobs` : 'the recent jobs';
  return (
    <Card
      title="PCs that helped"
      lead={!!shares.data?.length && `${countOf(shares.data.length, 'PC')} worked on ${which}.`}
    >
      <Loaded live={shares}>{(data) => <Contributions shares={data} />}</Loaded>
    </Card>
  );
}
