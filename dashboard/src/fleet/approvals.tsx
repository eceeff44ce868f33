import { countOf } from '@idlegrid/basics/units';
import type { AgentSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { Card } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { AgentControls } from './controls.tsx';
import { describeMachine, HowItJoined } from './pc.tsx';

/** The longest wait comes first, so that a newcomer moves no row. */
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
        rows={agents.toSorted((a, b) => (a.joining?.at ?? 0) - (b.joining?.at ?? 0))}
        keyOf={({ id }) => id}
        pageSize={10}
        columns={[
          {
            title: 'PC',
            kind: 'name',
            cell: ({ name, machine }) => (
              <>
                <strong>{name}</strong>
                <small class="quiet">{describeMachine(machine)}</small>
              </>
            ),
          },
          { title: 'Joined', kind: 'wide', cell: ({ joining }) => joining && <HowItJoined joining={joining} /> },
          { title: 'Pools', cell: ({ pools }) => pools.join(', ') || null },
          { title: 'Actions', kind: 'buttons', cell: (agent) => <AgentControls agents={[agent]} /> },
        ]}
      />
    </Card>
  );
}
