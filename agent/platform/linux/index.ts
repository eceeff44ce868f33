import type { Platform } from '../platform.ts';
import { desk } from './desk.ts';
import { enrolCommand } from './enrol.ts';
import { defaultDataDir, installedLink, makePrivateDir } from './folders.ts';
import { openHeadroom } from './headroom.ts';
import { Desktops } from './power/desktops.ts';
import { watchPower } from './power/index.ts';
import { helperCommand, watchPresence } from './presence/index.ts';
import { openSandbox } from './sandbox/index.ts';

const desktops = new Desktops();

export const linuxPlatform: Platform = {
  defaultDataDir,
  makePrivateDir,
  installedLink,
  desk,
  watchPresence: (dataDir, onChange, log) => watchPresence(dataDir, onChange, log, process.env, desktops),
  watchPower: (events, log) => watchPower(events, log, process.env, desktops),
  openHeadroom,
  openSandbox,
  commands: [enrolCommand, helperCommand],
};
