import { badPcs } from './bad-pcs.ts';
import { badRecords } from './bad-records.ts';
import { chunks } from './chunks.ts';
import { fleet } from './fleet.ts';
import { order } from './order.ts';
import { outputs } from './outputs.ts';

export const scenarios = [...order, ...chunks, ...outputs, ...badPcs, ...badRecords, ...fleet];
