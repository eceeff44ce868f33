// Another admin has applied a version since the draft was begun.
import type { PolicyVersion, Reply } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { call } from '../api/client.ts';
import { useAnswer } from '../api/live.ts';
import { Notice } from '../parts/layout.tsx';
import { formatMoment } from '../words.ts';
import { Changes } from './changes.tsx';
import { type Draft, moveOnto } from './draft.ts';

interface Props {
  mine: Draft;
  inForce: PolicyVersion;
  /** The draft is at rest, and has no mistake. */
  canMerge: boolean;
}

export function Conflict({ mine, inForce, canMerge }: Props): VNode {
  const body = { text: mine.text, base: mine.base.version, onto: inForce.version };
  const merge = async (): Promise<Reply<'mergePolicies'> | undefined> =>
    canMerge ? call('mergePolicies', { body }) : undefined;
  const merged = useAnswer(JSON.stringify([canMerge, body]), merge, Infinity);
  const both = merged.isCurrent ? merged.data : undefined;
  const clashes = both?.clashes ?? [];
  return (
    <Notice tone="warn">
      <div class="stack">
        <p>
          {inForce.author} applied version {inForce.version} {formatMoment(inForce.createdAt)}, while you were editing.
          Your draft is kept. They changed this:
        </p>
        <Changes from={mine.base.text} to={inForce.text} />
        {clashes.length > 0 && <p>You both changed {clashes.join('; ')}.</p>}
        {merged.refusal && <p>{merged.refusal}</p>}
        <div class="actions">
          <button class="primary" disabled={!both} onClick={() => moveOnto(inForce, both!.text)}>
            {clashes.length > 0 ? 'Keep mine there, and theirs elsewhere' : 'Keep both changes'}
          </button>
          <button onClick={() => moveOnto(inForce, mine.text)}>Keep mine, undoing theirs</button>
        </div>
      </div>
    </Notice>
  );
}
