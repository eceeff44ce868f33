import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { HowToJoin } from '../access/new-link.tsx';
import { call } from '../api/client.ts';
import { useMay } from '../api/me.ts';
import { Action, Snippet } from '../parts/action.tsx';
import { Card } from '../parts/layout.tsx';

export function FirstPc(): VNode {
  const [link, setLink] = useState<string>();
  const may = useMay();
  const makeLink = async (): Promise<void> =>
    setLink((await call('createToken', { body: { role: 'agent', pools: [], many: false } })).link);
  return (
    <Card title="Add the first PC" lead="A PC works only while nobody is using it, and stops when they come back.">
      <ol class="steps">
        <li>
          <h3>Make a link</h3>
          <p class="quiet">It enrols one PC, and expires in 7 days.</p>
          {may('createToken') ? (
            <Action primary disabled={link !== undefined} run={makeLink}>
              Make the link
            </Action>
          ) : (
            <p>Ask an admin for one.</p>
          )}
        </li>
        <li>
          <h3>Start the agent</h3>
          {link ? <HowToJoin link={link} /> : <Snippet text="idlegrid-agent run --join LINK" />}
        </li>
        <li>
          <h3>Give it work</h3>
          <p class="quiet">The PC appears here by itself. Then, wherever you have run idlegrid login:</p>
          <Snippet text="idlegrid run task.ts --input people.csv --output results.csv" />
        </li>
      </ol>
    </Card>
  );
}
