import type { PolicyVersion } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useLive } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { Loaded, Page } from '../parts/layout.tsx';
import { useShared } from '../page-state.ts';
import { formatMoment } from '../words.ts';
import { draft, edit } from './draft.ts';
import { History } from './history.tsx';
import { Review } from './review.tsx';

export function PolicyPage(): VNode {
  return <Loaded live={useLive('getPolicy', {}, 3000)}>{(inForce) => <Policy inForce={inForce} />}</Loaded>;
}

function Policy({ inForce }: { inForce: PolicyVersion }): VNode {
  const may = useMay();
  const mine = useShared(draft);
  const [refusal, setRefusal] = useState<string>();
  const text = mine?.text ?? inForce.text;
  const faultyLine = Number(/^Line (\d+)/.exec(refusal ?? '')?.[1]);
  const lead =
    inForce.version === 0
      ? 'The built-in policy is in force.'
      : `Version ${inForce.version} is in force, applied by ${inForce.author} ${formatMoment(inForce.createdAt)}.`;
  return (
    <Page title="Policy" lead={`When and how hard PCs may work. ${lead}`}>
      <div class="halves uneven">
        <div class="editor">
          <div class="gutter" aria-hidden>
            {text.split('\n').map((_, index) => (
              <div class={index + 1 === faultyLine ? 'faulty' : ''}>{index + 1}</div>
            ))}
          </div>
          <textarea
            aria-label="The policy, in TOML"
            aria-invalid={refusal !== undefined}
            wrap="off"
            spellcheck={false}
            autocapitalize="off"
            readOnly={!may('applyPolicy')}
            value={text}
            onInput={({ currentTarget }) => edit(inForce, currentTarget.value)}
          />
        </div>
        <div class="stack">
          {mine && <Review mine={mine} inForce={inForce} onRefusal={setRefusal} />}
          <History inForce={inForce} />
        </div>
      </div>
    </Page>
  );
}
