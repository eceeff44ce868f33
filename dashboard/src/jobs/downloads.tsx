import type { JobDetail, Params } from '@idlegrid/protocol';
import { GridError } from '@idlegrid/basics/errors';
import { Refusal } from '@idlegrid/protocol/refusal';
import type { VNode } from 'preact';
import { send } from '../api/client.ts';
import { Action } from '../parts/action.tsx';
import { Ask } from '../parts/dialog.tsx';
import { formatCount } from '../words.ts';

/** The browser is handed a file only once all of it has arrived. By default it has the name that the reply gives. */
export async function save(reply: Promise<Response>, name?: string): Promise<void> {
  const brokeOff = (error: unknown): never => {
    if (error instanceof Refusal) throw error;
    throw new GridError('The download broke off, so nothing was saved. Try again, or use "idlegrid results".');
  };
  const response = await reply.catch(brokeOff);
  const content = await response.blob().catch(brokeOff);
  saveFile(content, name ?? decodeURIComponent(response.headers.get('content-disposition')!.split("''")[1]!));
}

export function saveFile(content: Blob, name: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function download(id: string, format: Params<'download'>['format'], partial?: boolean): Promise<void> {
  return save(send('download', { id, format, partial }));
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

/** `lastStep` gives the job's result. Where it gives files, their own card offers them. */
export function Downloads({ job, lastStep }: { job: JobDetail; lastStep: JobDetail }): VNode | null {
  const { id, state, resultMap } = job;
  if (lastStep.output !== null) return null;
  if (state !== 'done') return <PartialDownload job={lastStep} />;
  if (resultMap === null) {
    return (
      <Action primary run={() => save(send('getResult', { id }), `${id}.json`)}>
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
  const { id, kind, results, done, total, totalIsFinal } = job;
  if (kind !== 'map' || results === 0) return null;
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
