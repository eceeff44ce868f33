// What passes between a private grid's process and the one that starts it.

export interface LocalSettings {
  /** A lasting folder. Without one, the grid's state is temporary. */
  dataDir?: string;
  slots?: number;
  openFolders?: string[];
  outputFolders?: string[];
  /** The command that uploads a file from an opened folder. */
  childCommand: string[];
}

export type LocalReport = { link: string } | { warning: string } | { error: string };
