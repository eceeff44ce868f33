import type { Handlers } from '../handlers.ts';

export const backupHandlers = {} satisfies Partial<Handlers>;
