// What stands between a draft and the fleet: its errors, its forecast, and another admin's change.
import type { PolicyVersion } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useAnswer, useSettled } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { Action } from '../parts/action.tsx';
import { Card, Loaded, Notice } from '../parts/layout.tsx';
import { formatMoment } from '../words.ts';
import { Changes } from './changes.tsx';
import { draft, edit, type Draft } from './draft.ts';
import { merge } from './merge.ts';
import { WhatIf } from './what-if.tsx';

interface Props {
  mine: Draft;
  inForce: PolicyVersion;
  /** An edit has not reached the draft yet. */
  busy?: boolean;
  onRefusal?: (refusal: string | undefined) => void;
}

export function Review({ mine, inForce, busy, onRefusal }: Props): VNode {
  const may = useMay();
  const text = useSettled(mine.text);
  const preview = useAnswer(`${inForce.version} ${text}`, () => call('previewPolicy', { body: { text } }), Infinity);
  const overtaken = inForce.version !== mine.base.version;
  useEffect(() => {
    onRefusal?.(preview.refusal);
    return () => onRefusal?.(undefined);
  }, [preview.refusal]);
  // This draft has become the policy, here or by another's hand.
  useEffect(() => {
    if (overtaken && inForce.text === mine.text) draft.value = undefined;
  }, [inForce.version]);

  const apply = (): Promise<unknown> => call('applyPolicy', { body: { text: mine.text, replaces: mine.base.version } });
  const actions = (
    <div class="dock afloat actions" role="group" aria-label="Draft">
      <strong>{overtaken ? 'The policy has changed' : 'Not in force yet'}</strong>
      <button disabled={busy} onClick={() => (draft.value = undefined)}>
        Discard
      </button>
      {may('applyPolicy') && (
        <Action primary disabled={busy || overtaken} run={apply} done="The policy is in force.">
          Apply
        </Action>
      )}
    </div>
  );
  return (
    <Card title="What if" lead="Your draft against the policy in force.">
      {overtaken && inForce.text !== mine.text && <Conflict mine={mine} inForce={inForce} />}
      <div class="stack" aria-busy={busy || text !== mine.text || !preview.isCurrent}>
        <Loaded live={preview}>{(data) => <WhatIf preview={data} />}</Loaded>
      </div>
      <details>
        <summary>Your changes to the text</summary>
        <Changes from={mine.base.text} to={mine.text} />
      </details>
      {actions}
    </Card>
  );
}

function Conflict({ mine, inForce }: Props): VNode {
  const both = useMemo(() => merge(mine.base.text, mine.text, inForce.text), [mine, inForce.version]);
  const goOnFrom = (text: string): void => {
    draft.value = undefined;
    edit(inForce, text);
  };
  return (
    <Notice tone="warn">
      <div class="stack">
        <p>
          {inForce.author} applied version {inForce.version} {formatMoment(inForce.createdAt)}, while you were editing.
          Your draft is kept. They changed this{both ? '' : ', in the same place as you'}:
        </p>
        <Changes from={mine.base.text} to={inForce.text} />
        <div class="actions">
          {both && (
            <button class="primary" onClick={() => goOnFrom(both)}>
              Keep both changes
            </button>
          )}
          <button onClick={() => goOnFrom(mine.text)}>Keep mine, undoing theirs</button>
        </div>
      </div>
    </Notice>
  );
}
