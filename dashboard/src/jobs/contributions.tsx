import { countOf } from '@idlegrid/basics/units';
import type { Contribution } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Empty } from '../parts/layout.tsx';
import { linkTo } from '../place.ts';
import { formatCount } from '../words.ts';

const shownAtFirst = 7;

/** Takes the PCs that did the most first. */
export function Contributions({ shares, none }: { shares: Contribution[]; none: string }): VNode {
  const [shown, setShown] = useState(shownAtFirst);
  if (shares.length === 0) return <Empty>{none}</Empty>;
  const rest = shares.slice(shown);
  const restRecords = rest.reduce((sum, { records }) => sum + records, 0);
  return (
    <>
      <ol class="shares">
        {shares.slice(0, shown).map(({ agent, records, isRevoked }) => (
          <li>
            {isRevoked ? (
              <div class="quiet">{agent} (revoked)</div>
            ) : (
              <a href={linkTo('fleet', { search: agent })}>{agent}</a>
            )}
            <progress aria-hidden max={shares[0]!.records} value={records} />
            <span>{formatCount(records)}</span>
          </li>
        ))}
      </ol>
      {rest.length > 0 && (
        <p class="quiet">
          And {countOf(rest.length, 'other PC')}, with {formatCount(restRecords)} in all.{' '}
          <button class="link" onClick={() => setShown(shown + 100)}>
            Show them
          </button>
        </p>
      )}
    </>
  );
}
