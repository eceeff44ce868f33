import { expect, test } from 'vitest';
import { describeWeek, parsePolicy } from './index.ts';

test("a pool's week shows overnight windows, overrides, odd minutes and dates", () => {
  const text = describeWeek(
    parsePolicy(`[pool.sales]
      timezone = "Europe/Tirane"
      network = true
      holidays = [2027-01-01]
      blackout = ["2027-06-29..2027-06-30"]
      window = [
        { days = "fri, sun", from = "18:00", to = "07:15" },
        { days = "fri", from = "20:00", to = "21:00", cores = 1, idle_after = "30s" },
        { days = "sat", from = "02:00", to = "03:00", cores = 0 },
      ]
      [fleet]
      max_transfer = "50MB/s"`),
  );
  expect(text).toMatch(/^\[default\]\n[^[]*Open 168 hours a week, in each PC's own time/);
  expect(text.slice(text.indexOf('[pool'))).toBe(`[pool.sales]
  Keeps 2GB of memory and 1GB of disk free.
  Stops when other programs use over 25% of the CPU, and on battery.
  Jobs that ask for the network get it.

       0     3     6     9     12    15    18    21    24
  Mon  ##############:.................................  00:00-07:15
  Tue  ................................................  closed
  Wed  ................................................  closed
  Thu  ................................................  closed
  Fri  ....................................####aa######  18:00-24:00
  Sat  ####..########:.................................  00:00-02:00 03:00-07:15
  Sun  ....................................############  18:00-24:00

  #  100% of the cores, after 5m without input
  a  1 core, after 30s without input
  .  closed
  :  changes within the half hour
  Open 25.5 hours a week without the dates below, in Europe/Tirane time.
  Holidays, open all day: 2027-01-01
  Blackout, no work: 2027-06-29..2027-06-30

[fleet]
  Transfers at most 50MB/s in all.`);
});
