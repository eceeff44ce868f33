// What should I change? The gravest comes first.
import { countOf } from '@idlegrid/basics/units';
import type { AgentSummary, JobSummary, Reply } from '@idlegrid/protocol';
import type { Tone } from '../parts/layout.tsx';
import { linkTo } from '../place.ts';
import { closedIdleHours } from '../policy/week.ts';
import { capitalised, dayMs, formatAmount, someOf } from '../words.ts';

export interface Advice {
  tone: Tone;
  title: string;
  text: string;
  href?: string;
}

export interface Evidence {
  fleet: Reply<'getFleet'>;
  agents: AgentSummary[];
  jobs: JobSummary[];
  pools: Reply<'describePolicy'>;
  release: string;
}

const idleHoursWorthOpening = 5;
const troublesShown = 3;

export function adviceFor({ fleet, agents, jobs, pools, release }: Evidence): Advice[] {
  const aboutJobs = (tone: Tone, these: JobSummary[], title: string, text: (job: JobSummary) => string): Advice[] =>
    these.slice(0, 1).map((job) => ({
      tone,
      title: `${these.length === 1 ? job.name : `${job.name} and ${countOf(these.length - 1, 'other job')}`}: ${title}`,
      text: text(job),
      href: linkTo(`jobs/${job.id}`),
    }));
  const aboutPcs = (
    tone: Tone,
    admits: (agent: AgentSummary) => unknown,
    title: string,
    text: (agent: AgentSummary) => string,
    query: (agent: AgentSummary) => Record<string, string>,
  ): Advice[] => {
    const these = agents.filter(admits);
    return these.slice(0, 1).map((agent) => ({
      tone,
      title: `${someOf(these.map(({ name }) => name))}: ${title}`,
      text: text(agent),
      href: linkTo('fleet', query(agent)),
    }));
  };

  return [
    ...fleet.warnings.map((text): Advice => ({ tone: 'bad', title: 'The coordinator needs you', text })),
    ...aboutJobs(
      'bad',
      jobs.filter(({ state }) => state === 'failed'),
      'failed',
      ({ error }) => error?.message ?? 'Whoever submitted it can see why.',
    ),
    ...fleet.troubles.slice(0, troublesShown).map(({ title, cause }): Advice => ({
      tone: 'bad',
      title: `${title}: in trouble`,
      text: capitalised(cause),
      href: linkTo('fleet', { show: 'trouble' }),
    })),
    ...aboutJobs(
      'warn',
      jobs.filter(({ reason }) => reason !== null),
      'held up',
      ({ reason }) => reason!,
    ),
    ...aboutPcs(
      'warn',
      ({ standing }) => standing === 'unapproved',
      'waiting for approval',
      () => 'A new PC gets no work until an admin approves it.',
      () => ({}),
    ),
    ...aboutJobs(
      'warn',
      jobs.filter(({ state, rejected }) => state === 'done' && rejected > 0),
      'records rejected',
      ({ rejected }) => `${countOf(rejected, 'record')} had errors, which the job's page groups by cause.`,
    ),
    ...pools.flatMap(({ pool, agents: members, windows, idle }): Advice[] => {
      const hours = members > 0 ? closedIdleHours(windows, idle) : 0;
      if (hours < idleHoursWorthOpening) return [];
      const text = `Its PCs are nearly all idle for ${formatAmount(hours)} hours a week that its windows keep closed.`;
      return [
        {
          tone: 'busy',
          title: `${pool ?? 'The default pool'} could do more`,
          text,
          href: linkTo('windows', { pool: pool ?? '' }),
        },
      ];
    }),
    ...aboutPcs(
      'plain',
      ({ state, lastSeenAt }) => state === 'offline' && lastSeenAt !== null && Date.now() - lastSeenAt > 7 * dayMs,
      'not seen for over a week',
      () => 'Revoke a PC that has gone for good.',
      () => ({ show: 'offline' }),
    ),
    ...aboutPcs(
      'plain',
      ({ machine }) => machine && machine.release !== release,
      'on another version',
      () => `The coordinator runs ${release}.`,
      ({ machine }) => ({ search: machine!.release }),
    ),
  ];
}
