import type { TokenSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useLive } from '../api/live.ts';
import { Choice } from '../parts/choice.tsx';
import { Ask } from '../parts/dialog.tsx';
import { Loaded, Page, State } from '../parts/layout.tsx';
import { Table, type Column } from '../parts/table.tsx';
import { formatMoment } from '../words.ts';
import { NewLink } from './new-link.tsx';

const columns: Column<TokenSummary>[] = [
  {
    title: 'Name',
    kind: 'name',
    sortBy: ({ name }) => name,
    cell: ({ name, id }) => (
      <>
        <strong>{name}</strong>
        <small class="quiet id">{id}</small>
      </>
    ),
  },
  { title: 'State', kind: 'plain', cell: ({ state }) => <State of={state} /> },
  { title: 'Role', sortBy: ({ role }) => role, cell: ({ role, many }) => role + (many ? ', many PCs' : '') },
  {
    title: 'Team',
    sortBy: ({ team }) => team ?? '',
    cell: ({ role, team }) => team ?? (role === 'view' ? 'every team' : null),
  },
  { title: 'Pools', cell: ({ pools }) => pools.join(', ') || null },
  { title: 'Made', cell: ({ createdAt }) => formatMoment(createdAt) },
  { title: 'Expires', cell: ({ expiresAt }) => (expiresAt === null ? 'never' : formatMoment(expiresAt)) },
  {
    title: 'Actions',
    kind: 'buttons',
    cell: ({ id, name, state }) =>
      state === 'valid' && (
        <Ask
          label="Revoke"
          title={`Revoke ${name}?`}
          verb="Revoke"
          dangerous
          onSubmit={() => call('revokeToken', { id })}
        >
          <p>
            Its link stops working at once, and whoever signed in with it is signed out. Schedules that it added are
            stopped until they are added again. PCs that it enrolled stay.
          </p>
        </Ask>
      ),
  },
];

export function TokensPage(): VNode {
  const [all, setAll] = useState(false);
  const tokens = useLive('listTokens', {}, 5000);
  return (
    <Page
      title="Tokens"
      lead="Each link holds one token, whose role says what its holder may do, and whose team says with which jobs."
      actions={<NewLink teams={[...new Set(tokens.data?.flatMap(({ team }) => team ?? []))].sort()} />}
    >
      <section class="card">
        <Choice
          label="Tokens to show"
          options={[
            [false, 'Valid'],
            [true, 'All'],
          ]}
          value={all}
          onChange={setAll}
        />
        <Loaded live={tokens}>
          {(rows) => (
            <Table
              label="Tokens"
              rows={rows.filter(({ state }) => all || state === 'valid').toReversed()}
              keyOf={({ id }) => id}
              columns={columns}
            />
          )}
        </Loaded>
      </section>
    </Page>
  );
}
