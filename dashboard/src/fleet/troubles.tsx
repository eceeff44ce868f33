import type { Reply } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { Card } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { capitalised } from '../words.ts';

export function Troubles({ troubles }: Pick<Reply<'getFleet'>, 'troubles'>): VNode {
  return (
    <Card title="In trouble">
      <Table
        label="Troubles"
        rows={troubles}
        keyOf={({ title, cause }) => `${title} ${cause}`}
        pageSize={5}
        columns={[
          { title: 'PCs', kind: 'name', cell: ({ title }) => <strong>{title}</strong> },
          { title: 'Cause', kind: 'wide', cell: ({ cause }) => capitalised(cause) },
        ]}
      />
    </Card>
  );
}
