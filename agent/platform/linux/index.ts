import type { Platform } from '../platform.ts';
import { desk } from './desk.ts';
import { enrolCommand } from './enrol.ts';
import { defaultDataDir, installedLink, makePrivateDir } from './folders.ts';
import { openHeadroom } from './headroom.ts';
import { watchPower } from './power/index.ts';
import { helperCommand, watchPresence } from './presence/index.ts';
import { openSandbox } from './sandbox/index.ts';

export const linuxPlatform: Platform = {
  defaultDataDir,
  makePrivateDir,
  installedLink,
  desk,
  watchPresence,
  watchPower,
  openHeadroom,
  openSandbox,
  commands: [enrolCommand, helperCommand],
};
