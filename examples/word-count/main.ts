import { chain, Grid, map } from 'idlegrid';

const grid = await Grid.local(); // Grid.connect() runs the same on an office's PCs.
const tasks = await grid.load<typeof import('./tasks.ts')>(new URL('tasks.ts', import.meta.url));

const job = await grid.submit(chain(map(tasks.words, new URL('tickets.txt', import.meta.url)), tasks.commonest(2)));
for (const [word, count] of await job.result()) console.log(`${word}: ${count}`);

await grid.close();
