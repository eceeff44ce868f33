// What the admin has given each team.
import { defaultShare, type TeamTerms } from '@idlegrid/protocol';
import type { Batch } from '../common/batch.ts';
import { listTeams, saveTerms } from '../store/teams.ts';

const usualTerms: TeamTerms = { share: defaultShare, maxStoredBytes: null };

export class Teams {
  readonly #batch: Batch;
  readonly #terms = new Map<string, TeamTerms>();

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  async load(): Promise<void> {
    for (const { name, share, maxStoredBytes } of await listTeams(this.#batch.db))
      this.#terms.set(name, { share, maxStoredBytes });
  }

  termsOf(team: string): Readonly<TeamTerms> {
    return this.#terms.get(team) ?? usualTerms;
  }

  change(team: string, changes: Partial<TeamTerms>): void {
    const before = this.termsOf(team);
    const { share = before.share, maxStoredBytes = before.maxStoredBytes } = changes;
    this.#terms.set(team, { share, maxStoredBytes });
    this.#batch.write((db) => saveTerms(db, team, { share, maxStoredBytes }));
  }
}
