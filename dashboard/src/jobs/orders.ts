// An order whose reply was lost may have been carried out. Given again, it keeps its id, so that it is not done twice.
import type { Body, JobSummary } from '@idlegrid/protocol';
import { call } from '../api/client.ts';

let unanswered: { what: string; id: string } | undefined;

function newOrderId(): string {
  return crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(16).padStart(16, '0');
}

export async function order({ id, state, endedAt }: JobSummary, body: Body<'controlJob'> | 'delete'): Promise<void> {
  // Once the page has seen the job change, the same button gives a new order.
  const what = JSON.stringify([id, state, endedAt, body]);
  if (unanswered?.what !== what) unanswered = { what, id: newOrderId() };
  const params = { id, order: unanswered.id };
  await (body === 'delete' ? call('deleteJob', params) : call('controlJob', { ...params, body }));
  unanswered = undefined;
}
