import { Grid, group } from 'idlegrid';

const grid = await Grid.connect();
const tasks = await grid.load(new URL('../speed/programs/no-op.js', import.meta.url));
const calls = Array.from({ length: Number(process.argv[2]) }, (_, n) => tasks.same(n));
await grid.submit(group(calls).with({ pool: 'none' }));
await grid.close();
