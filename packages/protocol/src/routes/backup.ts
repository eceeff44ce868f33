import type { Route } from './route.ts';

export const backupRoutes = {} as const satisfies Record<string, Route>;
