import type { Reply } from '@idlegrid/protocol';
import { whyInputLacks } from '../jobs/index.ts';
import { findJobBySeq, type StoredJob } from '../store/jobs.ts';
import { nextTurn } from '../store/pages.ts';
import { surveyStoppedJobs } from '../store/reloading.ts';
import type { Db } from '../store/tables.ts';

/** It surveys the workflow just as a retry would, so that it promises none that is then refused. */
export async function previewCancel(db: Db, job: StoredJob): Promise<Reply<'previewCancel'>> {
  const root = (await findJobBySeq(db, job.root)) ?? job;
  const workflow = root.id === job.id ? null : { id: root.id, name: root.name };
  for (const survey = surveyStoppedJobs(db, root); ; await nextTurn()) {
    const step = await survey.next();
    if (step.done) return { workflow, noRetry: whyInputLacks(root, step.value) ?? null };
  }
}
