import type { PolicyVersion } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useAnswer } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { Action } from '../parts/action.tsx';
import { Dialog, FormDialog } from '../parts/dialog.tsx';
import { Card, Loaded } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { tell } from '../parts/toast.tsx';
import { formatMoment } from '../words.ts';
import { Changes } from './changes.tsx';
import { putInForce } from './draft.ts';

interface Comparison {
  earlier: PolicyVersion;
  /** As it was when the comparison was opened. A rollback replaces this version and no later one. */
  inForce: PolicyVersion;
}

export function History({ inForce }: { inForce: PolicyVersion }): VNode {
  const versions = useAnswer(String(inForce.version), () => call('listPolicies', {}), Infinity);
  const [comparison, setComparison] = useState<Comparison>();
  const compare = async (version: number): Promise<void> =>
    setComparison({ earlier: await call('getPolicy', { version }), inForce });
  return (
    <Card title="History">
      <Loaded live={versions}>
        {(rows) => (
          <Table
            label="Versions of the policy"
            rows={rows}
            keyOf={({ version }) => version}
            pageSize={8}
            columns={[
              {
                title: 'Version',
                kind: 'name',
                cell: ({ version, author, createdAt }) => (
                  <>
                    <strong>Version {version}</strong>
                    <small class="quiet">{version === 0 ? 'built in' : `${author}, ${formatMoment(createdAt)}`}</small>
                  </>
                ),
              },
              {
                title: 'Actions',
                kind: 'buttons',
                cell: ({ version }) =>
                  version === inForce.version ? (
                    <span class="state good">In force</span>
                  ) : (
                    <Action run={() => compare(version)}>Compare</Action>
                  ),
              },
            ]}
          />
        )}
      </Loaded>
      {comparison && <Rollback {...comparison} onClose={() => setComparison(undefined)} />}
    </Card>
  );
}

function Rollback({ earlier, inForce, onClose }: Comparison & { onClose: () => void }): VNode {
  const title = `From version ${inForce.version} back to ${earlier.version}`;
  const changes = <Changes from={inForce.text} to={earlier.text} />;
  const rollBack = async (): Promise<void> => {
    const { version } = await putInForce(earlier.text, inForce);
    tell(`Version ${earlier.version} is in force again, as version ${version}.`);
  };
  return useMay()('applyPolicy') ? (
    <FormDialog title={title} verb="Roll back" onSubmit={rollBack} onClose={onClose}>
      {changes}
    </FormDialog>
  ) : (
    <Dialog title={title} onClose={onClose}>
      {changes}
      <footer class="actions">
        <button onClick={onClose}>Close</button>
      </footer>
    </Dialog>
  );
}
