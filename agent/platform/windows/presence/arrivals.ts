import { EventEmitter } from 'node:events';

/** Someone has woken the PC or, which only a service is told, has logged in, unlocked or connected. */
export const arrivals = new EventEmitter<{ arrival: [] }>();
