// The entry `idlegrid`: the client library. It runs on Node 20 and later.
export { GridError } from '@idlegrid/basics';
export { DiskFull, type Tally } from '@idlegrid/folders';
export { Refusal, Unreachable } from '@idlegrid/protocol';
export type {
  Firing,
  JobDetail,
  JobState,
  LogEntry,
  ReadOptions,
  ScheduleSummary,
  TaskError,
  Version,
} from '@idlegrid/protocol';
export type { RetryChanges } from './amendment.ts';
export { call, chain, command, eachFile, group, iterator, localFile, map, program } from './builders.ts';
export { eachServerFile, serverFile, serverQuery } from './builders.ts';
export type { LoadedTask, MapInput, MapSummary, Step } from './builders.ts';
export { Grid, type ConnectOptions, type ScheduleOptions } from './grid.ts';
export { JobError, type Job, type Progress, type RejectedRecord, type Saved, type SaveOptions } from './job.ts';
export { loadTasks, loadWorkflow, type Tasks } from './loaded-tasks.ts';
export type { LocalOptions } from '@idlegrid/installation';
export { parseAge, type Cleared, type ClearOptions } from './old-jobs.ts';
export type { DiskUse, JobFilter, JobSummary, TeamSummary, Usage } from '@idlegrid/protocol';
export { query } from './query.ts';
export { remaining, type Remaining, type RemainingOptions } from './remaining.ts';
export { sweep } from './sweep.ts';
export type { TeamChanges, UsageOptions } from './teams.ts';
export type { SubmitOptions } from './uploads.ts';
export type { Command, Duration, Program, Settings, Workflow } from './workflow.ts';
