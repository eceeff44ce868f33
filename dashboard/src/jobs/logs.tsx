import type { JobDetail } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useAnswer } from '../api/live.ts';
import { Card, Empty, Loaded } from '../parts/layout.tsx';
import { formatCount, formatMoment } from '../words.ts';

const entriesAtFirst = 200;

export function Logs({ job: { id, endedAt } }: { job: JobDetail }): VNode {
  const [whole, setWhole] = useState(false);
  const logs = useAnswer(String(endedAt), () => call('getLogs', { id }), endedAt ? Infinity : 3000);
  const earlier = whole ? 0 : Math.max(0, (logs.data?.length ?? 0) - entriesAtFirst);
  return (
    <Card
      title="Logs"
      actions={earlier > 0 && <button onClick={() => setWhole(true)}>Show {formatCount(earlier)} earlier</button>}
    >
      <Loaded live={logs}>
        {(entries) =>
          entries.length === 0 ? (
            <Empty>Nothing has been printed.</Empty>
          ) : (
            <div class="logs" tabIndex={0}>
              <div>
                {entries.slice(earlier).map(({ at, agent, text }, place) => (
                  <p key={earlier + place}>
                    <span class="quiet">
                      {formatMoment(at)} {agent}
                    </span>
                    <span>{text.trimEnd()}</span>
                  </p>
                ))}
              </div>
            </div>
          )
        }
      </Loaded>
    </Card>
  );
}
