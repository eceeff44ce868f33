import { countOf } from '@idlegrid/basics/units';
import type { PolicyVersion, Reply } from '@idlegrid/protocol';
import { describeChange, estimateNotice, whyNoProposal } from '@idlegrid/protocol/forecasts-in-words';
import type { VNode } from 'preact';
import { call } from '../api/client.ts';
import { useAnswer } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { Choice } from '../parts/choice.tsx';
import { Card, Facts, Loaded } from '../parts/layout.tsx';
import { useFilter } from '../place.ts';
import { setWeek } from './draft.ts';

/** How often a week each person may come back to a working PC. */
const allowances = [
  ['0.25', 'Monthly'],
  ['1', 'Weekly'],
  ['5', 'Daily'],
] as const;

interface Props {
  inForce: PolicyVersion;
  /** The draft, or else the policy in force. */
  text: string;
  pool: string | null;
}

export function Proposal({ inForce, text, pool }: Props): VNode {
  const [returns, setReturns] = useFilter('returns', { choices: ['1', '0.25', '5'] });
  const body = { text, pool, returnsPerPc: Number(returns) };
  const answer = useAnswer(JSON.stringify([inForce.version, body]), () => call('proposeWindows', { body }), 600_000);
  const mayEdit = useMay()('applyPolicy');

  const show = (reply: Reply<'proposeWindows'>): VNode => {
    const { desks, proposal } = reply;
    if (!proposal) return <p class="quiet">{whyNoProposal(reply)}</p>;
    return (
      <div class="stack" aria-busy={!answer.isCurrent}>
        <div class="toolbar">
          <span>Interrupt the average person at most</span>
          <Choice
            label="Interrupt the average person at most"
            options={[...allowances]}
            value={returns}
            onChange={setReturns}
          />
        </div>
        <Facts of={Object.fromEntries(proposal.openHours.map(({ days, hours }) => [days, hours]))} />
        <p class="forecast">{describeChange(proposal, `in a usual week, on ${countOf(desks, 'PC')}`)}</p>
        <p class="quiet">{[...proposal.notes, estimateNotice].join(' ')}</p>
        {mayEdit && (
          <div class="actions">
            {/* While another pool's proposal is still shown, it must not be drawn into this one. */}
            <button
              aria-disabled={!answer.isCurrent}
              onClick={() => answer.isCurrent && setWeek(inForce, pool, proposal.windows)}
            >
              Use in the draft
            </button>
          </div>
        )}
      </div>
    );
  };
  return (
    <Card title="Proposed windows" lead="From when these PCs were idle. You can change them before you apply them.">
      <Loaded live={answer}>{show}</Loaded>
    </Card>
  );
}
