import { admins, type Route } from './route.ts';

export const backupRoutes = {
  takeBackup: {
    method: 'POST',
    path: '/api/backup',
    summary: 'The whole grid at one moment, with its private key, as a file for "idlegrid restore"',
    callers: admins,
    reply: 'bytes',
    mediaType: 'application/gzip',
  },
} as const satisfies Record<string, Route>;
