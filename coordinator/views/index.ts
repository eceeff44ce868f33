// What clients are told. Nothing here changes anything.
export { firstPoolOf } from '../fleet/index.ts';
export { resultOf, smallResults } from '../jobs/index.ts';
export { Piece } from '../work/index.ts';
export { readActivity } from './activity.ts';
export { summariseAgents, summariseFleet } from './agents.ts';
export { DiskSurvey } from './disk.ts';
export { detailJob, eventOf } from './jobs.ts';
export { listJobs, summariseRoots } from './listing.ts';
export { formatMetrics } from './metrics.ts';
export type { Reader } from './reader.ts';
export { hasOutputsToGive, listRecords, recordLinesOf } from './records.ts';
export { listVersions } from './versions.ts';
export { unfollowedPools } from './unfollowed-pools.ts';
export { idleByHour, poolsOf } from './what-if/pools.ts';
export { previewPolicy } from './what-if/preview.ts';
export { proposeFor } from './what-if/proposal.ts';
