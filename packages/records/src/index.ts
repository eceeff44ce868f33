export { isDatabaseUrl } from './database/url.ts';
export type { Format } from './formats.ts';
export type { Block, Records } from './read/blocks.ts';
export { readFile, readStream } from './read/file.ts';
export { readRange, readValues } from './read/values.ts';
export type { Counts, Outcomes } from './write/outcomes.ts';
export { writeRejects } from './write/rejects.ts';
export { checkOutput, type WriteOptions, writeResults } from './write/results.ts';
