import type { JobDetail } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { Action } from '../parts/action.tsx';
import { Ask } from '../parts/dialog.tsx';
import { goTo, linkTo } from '../place.ts';
import { order } from './orders.ts';

/** The keys keep an open question from turning into another when the job ends. */
export function JobControls({ job }: { job: JobDetail }): VNode {
  const { state, name } = job;
  const control = (action: 'cancel' | 'pause' | 'resume' | 'retry') => () => order(job, { action });

  if (job.endedAt === null) {
    const prioritise = (field: (name: string) => string): Promise<void> =>
      order(job, { action: 'prioritise', priority: Number(field('priority')) });
    return (
      <>
        <Ask key="priority" label="Priority" title="Change the priority" verb="Change" onSubmit={prioritise}>
          <label>
            Priority, from -1000 to 1000. Higher goes first
            <input name="priority" type="number" min={-1000} max={1000} required defaultValue={job.options.priority} />
          </label>
        </Ask>
        {job.isPartlyPaused && <Action run={control('resume')}>Resume the rest</Action>}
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
    </>
  );
}
