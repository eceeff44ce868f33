import { openQueue } from './bullmq-client.js';
import { timeCalls } from './time-calls.js';

const queue = await openQueue('calls');
await timeCalls((values) => queue.run(values));
await queue.close();
