// Nothing here touches Windows until it is called, so any system can import it.
import type { Platform } from '../platform.ts';
import { desk } from './desk.ts';
import { defaultDataDir, makePrivateDir } from './folders.ts';
import { openHeadroom } from './headroom.ts';
import { watchPower } from './power.ts';
import { helperCommand } from './presence/helper.ts';
import { watchPresence } from './presence/index.ts';
import { openSandbox } from './sandbox/index.ts';
import { installedLink } from './service/link.ts';
import { serviceCommand } from './service/run.ts';
import { setupCommand, teardownCommand } from './service/setup.ts';

export const windowsPlatform: Platform = {
  defaultDataDir,
  makePrivateDir,
  installedLink,
  desk,
  watchPresence,
  watchPower,
  openHeadroom,
  openSandbox,
  commands: [serviceCommand, helperCommand, setupCommand, teardownCommand],
};
