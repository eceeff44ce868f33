// What a browser needs besides the routes that every client uses.
import * as z from 'zod';
import { Count, Secret } from '../tasks.ts';
import { job, submitters, Switch, viewers, type Route } from './route.ts';

export const webRoutes = {
  signIn: {
    method: 'POST',
    path: '/api/sign-in',
    summary: 'Trade a token for a cookie, which counts only with `proof` in the header Idlegrid-Proof',
    callers: viewers,
    reply: z.object({ proof: Secret, expiresAt: Count }),
  },
  signOut: { method: 'DELETE', path: '/api/sign-in', summary: 'End the sign-in in use', callers: viewers },
  download: {
    method: 'GET',
    path: '/api/jobs/:id/download',
    summary:
      "A done map's results as a file, in CSV that is safe for a spreadsheet, in plain CSV, as a workbook, in Parquet, as a JSON array or in JSON lines, or its rejects. With `partial`, any map's results so far, under a name with .partial in it",
    callers: submitters,
    params: job.extend({
      format: z.enum(['csv', 'plain-csv', 'xlsx', 'parquet', 'json', 'jsonl', 'rejects']),
      partial: Switch.optional(),
    }),
    reply: 'bytes',
  },
} as const satisfies Record<string, Route>;
