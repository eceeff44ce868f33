// What a job's tasks said. The view role gets none of it.
import type { JobDetail, Rejection } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useAnswer, useLive } from '../api/live.ts';
import { Action } from '../parts/action.tsx';
import { Card, Empty, Loaded } from '../parts/layout.tsx';
import { formatCount, formatMoment } from '../words.ts';
import { download } from './controls.tsx';

const logLinesAtFirst = 200;

/** The example may have been cut short, so it is not parsed. */
function Example({ rejection: { recordLine, error } }: { rejection: Rejection }): VNode {
  const [, line, record] = /^\[(\d+),(.*?)\]?$/s.exec(recordLine) ?? [];
  return (
    <>
      <p class="quiet">The first is at line {formatCount(Number(line))}:</p>
      <pre>{record}</pre>
      {error.stack && <pre>{error.stack}</pre>}
    </>
  );
}

export function Rejects({ job: { id, endedAt } }: { job: JobDetail }): VNode {
  const groups = useAnswer(`${id} ${endedAt}`, () => call('groupRejections', { id }), endedAt ? Infinity : 10_000);
  return (
    <Card
      title="Rejected records"
      lead="Grouped by their error, the commonest first."
      actions={endedAt !== null && <Action run={() => download(id, 'rejects')}>Download rejects</Action>}
    >
      <Loaded live={groups}>
        {(all) => (
          <div>
            {all.map(({ count, example }) => (
              <details key={example.index}>
                <summary>
                  <span class="state warn">{formatCount(count)}</span> {example.error.message}
                </summary>
                <Example rejection={example} />
              </details>
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

export function Logs({ job: { id, endedAt } }: { job: JobDetail }): VNode {
  const [whole, setWhole] = useState(false);
  const logs = useLive('getLogs', { id }, endedAt ? 30_000 : 3000);
  const earlier = whole ? 0 : Math.max(0, (logs.data?.length ?? 0) - logLinesAtFirst);
  return (
    <Card
      title="Logs"
      actions={earlier > 0 && <button onClick={() => setWhole(true)}>Show {formatCount(earlier)} earlier</button>}
    >
      <Loaded live={logs}>
        {(entries) =>
          entries.length === 0 ? (
            <Empty>The task has printed nothing.</Empty>
          ) : (
            <div class="logs" tabIndex={0}>
              {entries.slice(earlier).map(({ at, agent, text }) => (
                <div>
                  <span class="quiet">
                    {formatMoment(at)} {agent}
                  </span>
                  <span>{text.trimEnd()}</span>
                </div>
              ))}
            </div>
          )
        }
      </Loaded>
    </Card>
  );
}
