import type { JobDetail, Params } from '@idlegrid/protocol';
import { GridError } from '@idlegrid/basics/errors';
import type { VNode } from 'preact';
import { send } from '../api/client.ts';
import { Action } from '../parts/action.tsx';
import { Ask } from '../parts/dialog.tsx';
import { goTo, linkTo } from '../place.ts';
import { formatCount } from '../words.ts';
import { order } from './orders.ts';

/** The browser is handed a file only once all of it has arrived. */
async function save(response: Response, name: string): Promise<void> {
  const content = await response.blob().catch(() => {
    throw new GridError('The download broke off, so nothing was saved. Try again, or use "idlegrid results".');
  });
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function saveAttachment(response: Response): Promise<void> {
  return save(response, decodeURIComponent(response.headers.get('content-disposition')!.split("''")[1]!));
}

export async function download(id: string, format: Params<'download'>['format'], partial?: boolean): Promise<void> {
  await saveAttachment(await send('download', { id, format, partial }));
}

const formatTitles = { csv: 'CSV', xlsx: 'Excel', parquet: 'Parquet', json: 'JSON array', jsonl: 'JSON lines' };
type Format = keyof typeof formatTitles;

function FormatChoice({ formats }: { formats: Format[] }): VNode {
  return (
    <label>
      Format
      <select name="format">
        {formats.map((format) => (
          <option key={format} value={format}>
            {formatTitles[format]}
          </option>
        ))}
      </select>
    </label>
  );
}

function Downloads({ job: { id, resultMap } }: { job: JobDetail }): VNode {
  if (resultMap === null) {
    return (
      <Action primary run={async () => save(await send('getResult', { id }), `${id}.json`)}>
        Download result
      </Action>
    );
  }
  return (
    <>
      <Ask
        label="Other formats"
        title="Download the results"
        verb="Download"
        onSubmit={(field) => download(resultMap, field('format') as Format)}
      >
        <FormatChoice formats={['parquet', 'json']} />
      </Ask>
      <Action run={() => download(resultMap, 'jsonl')}>Download JSON lines</Action>
      <Action run={() => download(resultMap, 'xlsx')}>Download Excel</Action>
      <Action primary run={() => download(resultMap, 'csv')}>
        Download CSV
      </Action>
    </>
  );
}

function PartialDownload({ job }: { job: JobDetail }): VNode | null {
  const { id, kind, state, output, results, done, total, totalIsFinal } = job;
  if (kind !== 'map' || state === 'done' || output !== null || results === 0) return null;
  return (
    <Ask
      label="Download a part"
      title="Download only a part?"
      verb="Download the part"
      onSubmit={(field) => download(id, field('format') as Format, true)}
    >
      <p>
        Only {formatCount(done)} of its {formatCount(total)}
        {totalIsFinal ? '' : ' or more'} records are finished. The file leaves out the others, wherever they stand.
      </p>
      <FormatChoice formats={['csv', 'xlsx', 'parquet', 'json', 'jsonl']} />
    </Ask>
  );
}

/** The keys keep an open question from turning into another when the job ends. */
export function JobControls({ job }: { job: JobDetail }): VNode {
  const { state, name } = job;
  const control = (action: 'cancel' | 'pause' | 'resume' | 'retry') => () => order(job, { action });

  if (job.endedAt === null) {
    const prioritise = (field: (name: string) => string): Promise<void> =>
      order(job, { action: 'prioritise', priority: Number(field('priority')) });
    return (
      <>
        <PartialDownload key="part" job={job} />
        <Ask key="priority" label="Priority" title="Change the priority" verb="Change" onSubmit={prioritise}>
          <label>
            Priority, from -1000 to 1000. Higher goes first
            <input name="priority" type="number" min={-1000} max={1000} required defaultValue={job.options.priority} />
          </label>
        </Ask>
        <Action run={control(state === 'paused' ? 'resume' : 'pause')}>
          {state === 'paused' ? 'Resume' : 'Pause'}
        </Action>
        <Ask
          key="cancel"
          label="Cancel"
          title={`Cancel ${name}?`}
          verb="Cancel the job"
          dangerous
          onSubmit={control('cancel')}
        >
          <p>Its finished records are kept, so a retry goes on from there.</p>
        </Ask>
      </>
    );
  }
  const remove = async (): Promise<void> => {
    await order(job, 'delete');
    goTo(linkTo('jobs'));
  };
  const isRoot = job.parent === null;
  return (
    <>
      {isRoot && (
        <Ask key="delete" label="Delete" title={`Delete ${name}?`} verb="Delete" dangerous onSubmit={remove}>
          <p>Its records, results and logs go with it, for good.</p>
        </Ask>
      )}
      {isRoot && (state !== 'done' || (job.kind === 'map' && job.rejected > 0)) && (
        <Action run={control('retry')}>Retry</Action>
      )}
      <PartialDownload key="part" job={job} />
      {state === 'done' && job.output === null && <Downloads job={job} />}
    </>
  );
}
