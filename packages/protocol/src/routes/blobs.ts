import * as z from 'zod';
import { limits } from '../limits.ts';
import { Count, Hash } from '../tasks.ts';
import { ofTeam, submitters, Whole, type Route } from './route.ts';

/** Code and files travel in parts of this size. */
export const blobPartBytes = 2 ** 20;

export const blobRoutes = {
  findMissingBlobs: {
    method: 'POST',
    path: '/api/blobs/missing',
    summary: 'Which of these blobs must be uploaded',
    callers: submitters,
    params: z.object(ofTeam),
    body: z.object({ hashes: z.array(Hash).max(limits.filesPerTask + 1) }),
    reply: z.object({ hashes: z.array(Hash) }),
  },
  putBlobPart: {
    method: 'PUT',
    path: '/api/blobs/:hash/parts/:number',
    summary: 'Upload one part of a blob, counted from 0',
    callers: submitters,
    params: z.object({ hash: Hash, number: Whole.max(limits.fileBytes / blobPartBytes - 1), ...ofTeam }),
    body: 'bytes',
  },
  sealBlob: {
    method: 'PUT',
    path: '/api/blobs/:hash',
    summary: 'Check an uploaded blob against its hash, and make it usable',
    callers: submitters,
    params: z.object({ hash: Hash, ...ofTeam }),
    body: z.object({ bytes: Count.max(limits.fileBytes) }),
  },
  getBlobPart: {
    method: 'GET',
    path: '/api/blobs/:hash/parts/:number',
    summary: 'Download one part of a blob that a lease needs',
    callers: ['enrolled'],
    params: z.object({ hash: Hash, number: Whole.max(limits.fileBytes / blobPartBytes - 1) }),
    reply: 'bytes',
  },
  getToolkitPart: {
    method: 'GET',
    path: '/api/toolkits/:hash/parts/:number',
    summary: "Download one part of a toolkit's archive that a lease needs. It is uploaded as a file",
    callers: ['enrolled'],
    params: z.object({ hash: Hash, number: Whole.max(limits.toolkitBytes / blobPartBytes - 1) }),
    reply: 'bytes',
  },
} as const satisfies Record<string, Route>;
