import { countOf } from '@idlegrid/basics/units';
import type { AgentSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { Card } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { AgentControls } from './controls.tsx';
import { describeMachine } from './pc.tsx';

/** "All" is those that are listed, and not a stranger's that has joined since. */
export function Approvals({ agents }: { agents: AgentSummary[] }): VNode {
  return (
    <Card
      title="Waiting for approval"
      lead={`${countOf(agents.length, 'PC')} joined by a roll-out link. Approve only those you know: they will be sent code and records.`}
      actions={
        agents.length > 1 && (
          <>
            <span class="quiet">All {agents.length}:</span>
            <AgentControls agents={agents} />
          </>
        )
      }
    >
      <Table
        label="PCs waiting for approval"
        rows={agents}
        keyOf={({ name }) => name}
        pageSize={10}
        columns={[
          { title: 'PC', kind: 'name', cell: ({ name }) => <strong>{name}</strong> },
          { title: 'Machine', kind: 'wide', cell: ({ machine }) => describeMachine(machine) },
          { title: 'Pools', cell: ({ pools }) => pools.join(', ') || null },
          { title: 'Actions', kind: 'buttons', cell: (agent) => <AgentControls agents={[agent]} /> },
        ]}
      />
    </Card>
  );
}
