// Keeps each toolkit while a job or a schedule has it, and for a while after, so that the next job need not send it.
import { archivesOf, markIn, markOf, storedName, type Task } from '@idlegrid/protocol';
import type { FileFolder } from '../files/folder.ts';
import { dropToolkit, listToolkitsUnusedSince, markToolkitsUsed } from '../store/toolkits.ts';
import type { Writer } from '../writer/index.ts';

/** Long enough for a job that is submitted once a week. */
const keptUnusedMs = 14 * 86_400_000;
/** A toolkit is marked just before its job is stored, so one that was marked more recently is never dropped. */
const graceMs = 120_000;
const lookEveryMs = 600_000;

export class ToolkitChore {
  readonly #folder: FileFolder;
  readonly #writer: Writer;
  #dueMs = 0;

  constructor(folder: FileFolder, writer: Writer) {
    [this.#folder, this.#writer] = [folder, writer];
  }

  /** While the disk is short, each run also gives up the longest unused toolkit. A team that is short gives up all such. */
  async run(): Promise<void> {
    const { grid, store, surroundings } = this.#writer;
    const { clock } = surroundings;
    const isShort = this.#folder.takeShortage() || Boolean(surroundings.diskShortage());
    const shortMarks = grid.jobs.teams.short().map(markOf);
    if (!isShort && shortMarks.length === 0 && clock.elapsedMs() < this.#dueMs) return;
    this.#dueMs = clock.elapsedMs() + lookEveryMs;
    const now = clock.epochMs();
    const toolkits = await listToolkitsUnusedSince(store.db, now - graceMs);
    if (toolkits.length === 0) return;
    const needed = this.#neededHashes();
    const { used = [], unused = [] } = Object.groupBy(toolkits, ({ hash }) => (needed.has(hash) ? 'used' : 'unused'));
    if (used.length > 0) await store.write((db) => markToolkitsUsed(db, used, now));
    for (const [place, { hash, usedAt }] of unused.entries()) {
      if (usedAt < now - keptUnusedMs || (isShort && place === 0) || shortMarks.includes(markIn(hash)))
        await store.write((db) => dropToolkit(db, hash, now - graceMs));
    }
  }

  #neededHashes(): Set<string> {
    const { jobs } = this.#writer.grid;
    const teamOfTask = new Map<Task, string>();
    for (const { team, definition } of jobs.schedules.all())
      for (const task of definition.tasks) teamOfTask.set(task, team);
    for (const job of jobs.unfinished.values()) if ('definition' in job) teamOfTask.set(job.definition, job.team);
    return new Set(
      teamOfTask.entries().flatMap(([task, team]) => archivesOf(task).map(({ hash }) => storedName(team, hash))),
    );
  }
}
