// The small values that tasks, toolkits and messages are made of.
import * as z from 'zod';

export const Count = z.int().nonnegative();
export const Hash = z.string().regex(/^[\da-f]{64}$/, 'must be a SHA-256 in hex');
