import type { Route } from './route.ts';

export const webRoutes = {} as const satisfies Record<string, Route>;
