/** What a client may be told. `coordinator/api/reach.ts` decides it. */
export interface Reader {
  /** Errors and column names may quote records, so not every caller may read them. */
  seesData: boolean;
  /** The one team that it sees. Undefined where it sees all. */
  team: string | undefined;
  sees: (owned: { team: string }) => boolean;
}
