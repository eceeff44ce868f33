import { CallPlan, compiledWhenBusy, describeIssue, limits, Plan, Refusal, Submission } from '@idlegrid/protocol';
import type * as z from 'zod';
import { nextTurn } from '../store/pages.ts';

const plansPerTurn = 1000;

export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  // Only the first issue is told, and a long bad list would build a million. Zod's types omit this option.
  const parsed = compiledWhenBusy(schema).safeParse(value, { abortEarly: true } as object);
  if (!parsed.success) throw new Refusal(400, `The request is not valid (${describeIssue(parsed.error)}).`);
  return parsed.data;
}

/** Checks a submit a plan at a time, since 100,000 at a stretch would keep every agent waiting. */
export async function validateSubmission(value: unknown): Promise<Submission> {
  const { plans, ...rest } = Object(value) as { plans?: unknown };
  const submission = validate(Submission, Array.isArray(plans) ? { ...rest, plans: [] } : value);
  const lists = [{ given: plans as unknown[], valid: submission.plans, depth: 1 }];
  let count = 0;
  for (const { given, valid, depth } of lists) {
    if (depth > limits.workflowDepth && given.length > 0)
      throw new Refusal(400, `A workflow must not nest more than ${limits.workflowDepth} deep. Flatten it.`);
    for (const each of given) {
      if (++count % plansPerTurn === 0) await nextTurn();
      const { kind, jobs } = Object(each) as { kind?: unknown; jobs?: unknown };
      // Zod cannot compile a schema that holds itself, as a plan's does.
      const plan = validate<Plan>(
        kind === 'call' ? CallPlan : Plan,
        Array.isArray(jobs) ? { ...(each as object), jobs: [] } : each,
      );
      valid.push(plan);
      if ('jobs' in plan) lists.push({ given: jobs as unknown[], valid: plan.jobs, depth: depth + 1 });
    }
  }
  return submission;
}
