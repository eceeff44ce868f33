// Whether a job suits a PC. Dispatch, blame, waking, time left and the reasons all ask `fits`, and nothing else.
import { formatSize } from '@idlegrid/basics';
import type { JobOptions } from '@idlegrid/protocol';
import type { Agent } from '../fleet/index.ts';
import type { TaskJob } from '../jobs/index.ts';

/** What a job's records require of a PC. */
export interface Needs {
  pool: string | null;
  network: boolean;
  program: boolean;
  memoryBytes: number;
}

/** What a PC has. */
export interface Offer {
  pools: readonly string[];
  /** Where not empty, it takes no job that names another pool. */
  onlyPools: readonly string[];
  network: boolean;
  programs: boolean;
  memoryBytes: number;
}

interface Need {
  isMet(needs: Needs, offer: Offer): boolean;
  /** For the job's author, where these are the PCs that come closest. */
  explain(needs: Needs, offers: Offer[]): string;
}

/** A PC that fails a later one of these has come closer to fitting. */
const everyNeed: Need[] = [
  {
    isMet: ({ pool }, { pools }) => pool === null || pools.includes(pool),
    explain: ({ pool }) => `No agent is in the pool "${pool}". "idlegrid agent NAME pools" puts one there.`,
  },
  {
    isMet: ({ pool }, { onlyPools }) => pool === null || onlyPools.length === 0 || onlyPools.includes(pool),
    explain: ({ pool }) => `The agents of the pool "${pool}" were started with --pools, for other pools only.`,
  },
  {
    isMet: (needs, offer) => offer.network || !needs.network,
    explain: () =>
      'It needs the network, which the policy allows on none of its PCs. The admin can set network = true.',
  },
  {
    isMet: (needs, offer) => offer.programs || !needs.program,
    explain: () => 'It runs a program, and the agents have only the basic sandbox, which runs none.',
  },
  {
    isMet: (needs, offer) => offer.memoryBytes >= needs.memoryBytes,
    explain: ({ memoryBytes }, offers) =>
      `It fits no agent: it needs ${formatSize(memoryBytes)} of memory, and the most that one can spare is ` +
      `${formatSize(offers.reduce((most, offer) => Math.max(most, offer.memoryBytes), 0))}. ` +
      "Lower --memory, or the policy's keep_free_memory.",
  },
];

export type Fit = { ok: true } | { ok: false; unmet: Need };
const [fit, misfits] = [{ ok: true } as const, everyNeed.map((unmet) => ({ ok: false, unmet }) as const)];

export function fits(needs: Needs, offer: Offer): Fit {
  return misfits.find(({ unmet }) => !unmet.isMet(needs, offer)) ?? fit;
}

/** Nothing where one of them fits, or there are none. */
export function whyNoneFits(needs: Needs, offers: Offer[]): string | undefined {
  const byFit = Map.groupBy(offers, (offer) => fits(needs, offer));
  const closest = byFit.has(fit) ? undefined : misfits.findLast((misfit) => byFit.has(misfit));
  return closest?.unmet.explain(needs, byFit.get(closest)!);
}

/** What it can give now or, while it is away, at its best. */
export function offerOf(agent: Agent): Offer {
  return offerWith(agent, agent.capacity?.memoryBytes);
}

/** What it has given at its best. While its user works, a PC has little memory to spare. */
export function usualOfferOf(agent: Agent): Offer {
  return offerWith(agent, undefined);
}

function offerWith({ pools, rules, offer, machine }: Agent, memoryBytes: number | undefined): Offer {
  return {
    pools,
    onlyPools: offer?.onlyPools ?? [],
    network: rules.network,
    programs: offer?.sandbox !== 'basic',
    memoryBytes: memoryBytes ?? (offer?.memoryBytes || (machine?.memoryBytes ?? Infinity)),
  };
}

const [moduleNeeds, programNeeds] = [new WeakMap<JobOptions, Needs>(), new WeakMap<JobOptions, Needs>()];

/** Jobs that share their options share this object too. */
export function needsOf({ options, definition: { kind } }: TaskJob): Needs {
  return (kind === 'module' ? moduleNeeds : programNeeds).getOrInsertComputed(
    options,
    ({ pool, network, memoryBytes }) => ({
      pool,
      network,
      program: kind !== 'module',
      memoryBytes,
    }),
  );
}
