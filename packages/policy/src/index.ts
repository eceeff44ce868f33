export { builtInPolicyText } from './built-in.ts';
export { type Cause, decide, minIdleAfterMs, type Verdict } from './decide.ts';
export { withWindows } from './edit.ts';
export type * from './facts.ts';
export { type SmoothedLoad, smoothLoad } from './load.ts';
export { parsePolicy } from './parse.ts';
export { type Amount, type DateRange, type Policy, policyLimits, type Rules, rulesFor, type Window } from './rules.ts';
export { type Period, periodAt } from './schedule.ts';
export { describeWeek } from './week.ts';
