export * from './files.ts';
export * from './local-grid.ts';
export type * from './local-messages.ts';
export { pinnedNode } from './pinned-node.js';
