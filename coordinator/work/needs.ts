// Whether a job suits a PC. Dispatch, blame, waking, time left and the reasons all ask `fits`, and nothing else.
import { formatSize } from '@idlegrid/basics';
import { abilities, abilitiesFor, type Ability, type JobOptions } from '@idlegrid/protocol';
import { isOutdated, type Agent } from '../fleet/index.ts';
import type { TaskJob } from '../jobs/index.ts';
import { takesFiles } from '../store/jobs.ts';

/** What a job's records require of a PC. */
export interface Needs {
  pool: string | null;
  network: boolean;
  program: boolean;
  memoryBytes: number;
  abilities: readonly Ability[];
}

/** What a PC has. */
export interface Offer {
  pools: readonly string[];
  /** Where not empty, it takes no job that names another pool. */
  onlyPools: readonly string[];
  network: boolean;
  programs: boolean;
  memoryBytes: number;
  abilities: readonly string[];
  /** The keys of its policy that it cannot obey. */
  unknownKeys: readonly string[];
}

interface Need {
  isMet(needs: Needs, offer: Offer): boolean;
  /** For the job's author, where these are the PCs that come closest. */
  explain(needs: Needs, offers: Offer[]): string;
}

const upgrade = 'The admin can upgrade them: "idlegrid agents" shows which.';
/** An agent that has never connected is taken to be of this release. */
const everyAbility = Object.keys(abilities);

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
  {
    isMet: (needs, offer) => needs.abilities.every((ability) => offer.abilities.includes(ability)),
    explain: (needs, offers) => {
      const lacking = needs.abilities.filter((ability) => offers.some((offer) => !offer.abilities.includes(ability)));
      return `The agents on its PCs are too old to ${lacking.map((each) => abilities[each]).join(' and ')}. ${upgrade}`;
    },
  },
  {
    isMet: (_, { unknownKeys }) => unknownKeys.length === 0,
    explain: (_, offers) =>
      `The agents on its PCs are too old to obey the policy's ${offers[0]!.unknownKeys.join(', ')}. ${upgrade}`,
  },
];

export type Fit = { ok: true } | { ok: false; unmet: Need };
const [fit, misfits] = [{ ok: true } as const, everyNeed.map((unmet) => ({ ok: false, unmet }) as const)];

export function fits(needs: Needs, offer: Offer): Fit {
  for (const misfit of misfits) if (!misfit.unmet.isMet(needs, offer)) return misfit;
  return fit;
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

function offerWith({ pools, rules, offer, machine, unknownKeys }: Agent, memoryBytes: number | undefined): Offer {
  return {
    pools,
    onlyPools: offer?.onlyPools ?? [],
    network: rules.network,
    programs: offer?.sandbox !== 'basic',
    memoryBytes: memoryBytes ?? (offer?.memoryBytes || (machine?.memoryBytes ?? Infinity)),
    abilities: offer?.abilities ?? (isOutdated({ machine, offer }) ? [] : everyAbility),
    unknownKeys,
  };
}

const knownNeeds = new WeakMap<JobOptions, Map<string, Needs>>();

/** Jobs that share their options and need the same abilities share this object too. */
export function needsOf(job: TaskJob): Needs {
  const { options, definition } = job;
  const needed = abilitiesFor(definition, takesFiles(job));
  return knownNeeds
    .getOrInsertComputed(options, () => new Map())
    .getOrInsertComputed(needed.join(), () => {
      const { pool, network, memoryBytes } = options;
      return { pool, network, program: definition.kind !== 'module', memoryBytes, abilities: needed };
    });
}
