export { builtInPolicyText } from './built-in.ts';
export { type Closing, longestOpeningMs, nextClosing } from './closings.ts';
export { type Cause, decide, minIdleAfterMs, slotsOf, spareMemoryBytes, type Verdict } from './decide.ts';
export { ownWindows, withWindows } from './edit.ts';
export type * from './facts.ts';
export { type SmoothedLoad, smoothLoad } from './load.ts';
export { type Merged, mergePolicies } from './merge.ts';
export { keysInForce, knowsHolding, parsePolicy, parsePolicyFor, policyKeys, withoutHolding } from './parse.ts';
export {
  type Amount,
  bytesOf,
  type DateRange,
  type Policy,
  policyLimits,
  type Rules,
  rulesFor,
  type Window,
} from './rules.ts';
export { type Period, periodAt } from './schedule.ts';
export { describeWeek } from './describe.ts';
export { idleByHour, replay, type UsualWeek } from './replay.ts';
export * from './spells.ts';
export { ErrorAtLine } from './toml.ts';
export { hourOfWeek, wallClock } from './wall-clock.ts';
