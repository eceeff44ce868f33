import { parseSize } from '@idlegrid/basics/units';
import type { TeamSummary } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useLive } from '../api/live.ts';
import { useMay, useSeesAllTeams } from '../api/me.ts';
import { order } from '../api/orders.ts';
import { Ask } from '../parts/dialog.tsx';
import { Card, Loaded } from '../parts/layout.tsx';
import { Table } from '../parts/table.tsx';
import { formatCount, formatSize } from '../words.ts';

export function Teams(): VNode {
  const teams = useLive('listTeams', {}, 5000);
  const may = useMay();
  return (
    <Card
      title={useSeesAllTeams() ? 'Teams now' : 'Your team now'}
      lead="Busy teams get core time in proportion to their shares. What one leaves idle goes to the others."
    >
      <Loaded live={teams}>
        {(rows) => (
          <Table
            label="Teams"
            rows={rows}
            keyOf={({ name }) => name}
            columns={[
              { title: 'Team', kind: 'name', sortBy: ({ name }) => name, cell: ({ name }) => name },
              { title: 'Work', kind: 'plain', cell: (team) => <Work team={team} /> },
              { title: 'Share', kind: 'number', sortBy: ({ share }) => share, cell: ({ share }) => share },
              { title: 'Cores', kind: 'number', sortBy: ({ cores }) => cores, cell: ({ cores }) => formatCount(cores) },
              {
                title: 'Stored',
                kind: 'number',
                sortBy: ({ storedBytes }) => storedBytes,
                cell: ({ storedBytes }) => formatSize(storedBytes),
              },
              { title: 'Limit', kind: 'number', cell: (team) => limitOf(team) || 'None' },
              may('changeTeam') && { title: 'Change', kind: 'buttons', cell: (team) => <Change team={team} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function limitOf({ maxStoredBytes }: TeamSummary): string {
  return maxStoredBytes === null ? '' : formatSize(maxStoredBytes);
}

function Work({ team: { cores, isWaiting, storedBytes, maxStoredBytes } }: { team: TeamSummary }): VNode {
  if (storedBytes > (maxStoredBytes ?? Infinity)) return <span class="state warn">Over its limit</span>;
  if (cores > 0) return <span class="state busy">Running</span>;
  return <span class="state plain">{isWaiting ? 'Waiting' : 'None'}</span>;
}

function Change({ team }: { team: TeamSummary }): VNode {
  const save = async (field: (name: string) => string): Promise<void> => {
    const limit = field('limit');
    // The field shows the limit rounded, so one that was not touched is left as it is.
    const maxStoredBytes = limit === limitOf(team) ? undefined : limit === '' ? null : parseSize(limit);
    await order('changeTeam', { team: team.name, body: { share: Number(field('share')), maxStoredBytes } });
  };
  return (
    <Ask label="Change" title={`Team ${team.name}`} verb="Save" onSubmit={save}>
      <label>
        Share
        <input name="share" type="number" min={1} max={1000} required defaultValue={team.share} />
      </label>
      <label>
        The most that it may store
        <input name="limit" placeholder="No limit, or a size such as 50GB" defaultValue={limitOf(team)} />
      </label>
    </Ask>
  );
}
