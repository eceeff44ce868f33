import { countOf } from '@idlegrid/basics/units';
import type { AgentSummary, Body } from '@idlegrid/protocol';
import { GridError, messageOf } from '@idlegrid/basics/errors';
import type { VNode } from 'preact';
import { order } from '../api/orders.ts';
import { Action } from '../parts/action.tsx';
import { Ask } from '../parts/dialog.tsx';
import { Notice } from '../parts/layout.tsx';
import { tell } from '../parts/toast.tsx';
import { someOf } from '../words.ts';
import { poolsIn } from './pools.ts';

/** As many requests as a browser sends to one host at a time. */
const atOnce = 6;

/** Stops at the first refusal, and says how far it came. */
async function control(agents: readonly AgentSummary[], body: Body<'controlAgent'>): Promise<void> {
  let done = 0;
  for (let first = 0; first < agents.length; first += atOnce) {
    const some = agents.slice(first, first + atOnce);
    const outcomes = await Promise.allSettled(some.map(({ name, id }) => order('controlAgent', { name, id, body })));
    done += outcomes.filter(({ status }) => status === 'fulfilled').length;
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    const progress = agents.length > 1 ? ` It was done for ${done} of ${countOf(agents.length, 'PC')}.` : '';
    if (failure) throw new GridError(messageOf(failure.reason) + progress);
  }
}

function nameOf(agents: readonly AgentSummary[]): string {
  return agents.length === 1 ? agents[0]!.name : countOf(agents.length, 'PC');
}

function idsOf(agents: readonly AgentSummary[]): string {
  return agents.map(({ id }) => id).join();
}

/** Approving several asks first, and names them all: the list may have grown since it was read. */
function Approve({ agents }: { agents: AgentSummary[] }): VNode {
  const approve = (): Promise<void> =>
    control(agents, { action: 'approve' }).then(() => tell(`Approved ${nameOf(agents)}.`));
  if (agents.length === 1)
    return (
      <Action primary on={idsOf(agents)} run={approve}>
        Approve
      </Action>
    );
  const doubtful = agents.filter(({ joining }) => joining?.revokedBefore).map(({ name }) => name);
  return (
    <Ask primary label="Approve" title={`Approve ${nameOf(agents)}?`} verb="Approve" onSubmit={approve}>
      <p>They will be sent code and records.</p>
      <p class="names">{agents.map(({ name }) => name).join(', ')}</p>
      {doubtful.length > 0 && (
        <Notice tone="warn">A PC that was refused or revoked had the name or the address of {someOf(doubtful)}.</Notice>
      )}
    </Ask>
  );
}

/** The orders that make sense for one PC or for a selection. Each goes only to those that it can change. */
export function AgentControls({ agents }: { agents: AgentSummary[] }): VNode {
  const standing = (wanted: AgentSummary['standing']): AgentSummary[] => agents.filter((pc) => pc.standing === wanted);
  const benched = standing('active').filter((pc) => pc.benched);
  const orders = [
    ['pause', 'Pause', 'Paused', standing('active')],
    ['resume', 'Resume', 'Resumed', [...standing('paused'), ...benched]],
  ] as const;
  const [pools, ...others] = new Set(agents.map((pc) => pc.pools.join(', ')));
  return (
    <>
      {standing('unapproved').length > 0 && <Approve agents={standing('unapproved')} />}
      {orders
        .filter(([, , , these]) => these.length > 0)
        .map(([action, label, past, these]) => (
          <Action on={idsOf(these)} run={() => control(these, { action })} done={`${past} ${nameOf(these)}.`}>
            {label}
          </Action>
        ))}
      <Ask
        label="Move"
        title={`Move ${nameOf(agents)}`}
        verb="Move"
        onSubmit={(field) => control(agents, { action: 'pools', pools: poolsIn(field('pools')) })}
      >
        <label>
          Pools, with commas between
          <input name="pools" defaultValue={others.length === 0 ? pools : ''} placeholder="none" />
        </label>
        <p class="quiet">A PC follows the policy of its first pool, and takes the jobs of all of them.</p>
      </Ask>
      <Ask
        label="Revoke"
        title={`Revoke ${nameOf(agents)}?`}
        verb="Revoke"
        dangerous
        onSubmit={() => control(agents, { action: 'revoke' }).then(() => tell(`Revoked ${nameOf(agents)}.`))}
      >
        <p>
          {someOf(agents.map(({ name }) => name))} will leave the grid at once, and would have to join it anew.
          Unfinished work goes to other PCs.
        </p>
      </Ask>
    </>
  );
}
