const KB = 1024;
const MB = 1024 * KB;
const GB = 1024 * MB;

/** Bounds that both ends of a connection enforce. docs/limits.md lists them for users. */
export const limits = {
  /** One record, or all its results, as JSON. */
  recordBytes: 16 * MB,
  resultsPerRecord: 1_000_000,
  /** A block or a piece is closed once it holds this much, so its last line may take it further. */
  blockTargetBytes: MB,
  blockBytes: 18 * MB,
  blockRecords: 100_000,
  jobRecords: 10_000_000_000,
  columns: 16_384,
  /** One WebSocket frame, and the JSON part of it. */
  frameBytes: 24 * MB,
  frameJsonBytes: 4 * MB,
  frameValues: 300_000,
  /** One HTTP request, and the JSON values in it or in the answer of an iterator. */
  requestBytes: 32 * MB,
  requestValues: 1_500_000,
  /** A map's input that comes as a plain file, in one request. */
  inputFileBytes: 4 * GB,
  codeBytes: 64 * MB,
  fileBytes: GB,
  filesPerTask: 1000,
  /** All of a task's toolkits for one platform, unpacked; the files, folders and links in one; its programs on the PATH. */
  toolkitBytes: 8 * GB,
  toolkitEntries: 500_000,
  toolkitPrograms: 10_000,
  toolkitsPerTask: 8,
  /** A file that is a record or an output; the records of a map that has such files; all that one output folder holds. */
  recordFileBytes: 100 * GB,
  fileRecords: 5_000_000,
  folderMembers: 10_000,
  pathBytes: 1024,
  commandWords: 1000,
  paramsBytes: 64 * KB,
  checkpointBytes: 16 * MB,
  nameLength: 200,
  /** An error's message or stack. Longer ones are cut, not refused. */
  errorLength: 8000,
  /** The rejections that one request looks through for their reasons. */
  rejectionsSearched: 500_000,
  logMessageLength: 16 * KB,
  logBytesPerJob: MB,
  agents: 50_000,
  /** Those that one job names, and those that a PC's answers are kept for. */
  programsPerJob: 32,
  programsPerAgent: 1000,
  poolsPerAgent: 64,
  /** The time zones of a pool that get an idle history of their own. */
  zonesPerPool: 40,
  slotsPerAgent: 1024,
  leasesPerAgent: 4096,
  concurrency: 1000,
  retries: 100,
  /** Retries of one workflow that change its task or options. */
  amendments: 100,
  policyBytes: 256 * KB,
  workflowDepth: 32,
  jobsPerSubmit: 100_000,
  unfinishedJobs: 500_000,
  /** A group's result, with all its children's in it. */
  resultBytes: 128 * MB,
  streamsPerCall: 10_000,
  schedules: 1000,
  /** Of each schedule's history. */
  firingsKept: 1000,
  outputsPerSchedule: 100,
  /** How many of a firing's input files, folders and globs its outputs are checked against. */
  guardedInputs: 1000,
} as const;

export const timing = {
  /** For clients, and for the agents of a small grid. */
  heartbeatMs: 5000,
  /** Either end gives up a connection that has been silent this long. */
  silenceMs: 15_000,
  /** How long a closed connection's leases wait for their agent to come back. */
  reconnectGraceMs: 5000,
  /** An upload that shows no sign of life for this long fails its job. */
  uploadSilenceMs: 60_000,
} as const;
