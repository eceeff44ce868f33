// A grid with folders for schedules: `drop` to read, `out` to write, and `secret` for neither.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from './client.ts';
import { startGrid } from './grid.ts';

export const never = '0 0 29 2 *';
const source = `
  export default function shout({ id, name }) {
    if (name === 'bad') throw new Error('a bad name');
    return { id, name: name.toUpperCase() };
  }`;

export async function startOffice(...serveArgs: string[]) {
  const grid = await startGrid({ serveArgs: ['--open-folder', 'drop', '--output-folder', 'out', ...serveArgs] });
  const at = (path: string) => join(grid.dir, path);
  for (const folder of ['drop/notes', 'out', 'secret']) mkdirSync(at(folder), { recursive: true });
  const [{ client, tasks }, agent] = await Promise.all([connect(grid, source), grid.startAgent()]);
  async function add(name: string, ...args: string[]) {
    const { status, stderr } = await grid.run(['schedule', 'add', name, '--cron', never, ...args]);
    expect(status, stderr).toBe(0);
  }
  async function fire(name: string, date?: string) {
    const job = await client.runSchedule(name, { date });
    await job.finished().catch(() => {});
    return job.status();
  }
  return { grid, client, shout: tasks.default, agent, at, add, fire };
}
