import { call } from 'idlegrid/task';

export const same = (n) => n;
export const step = (left) =>
  left <= 0 ? null : { state: left - 1000, jobs: Array.from({ length: 1000 }, (_, n) => call(same, n)) };
export const answerOnce = (jobs) =>
  jobs === 0 ? {} : { state: 0, jobs: Array.from({ length: jobs }, (_, n) => call(same, n).with({ pool: 'none' })) };
