import { spawn } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stopProcess } from '../../../../test/support/desktop.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { runsDisplayServer } from './display-servers.ts';

test.for(['Xorg', 'Xtigervnc'])('a text login in which %s runs is a graphical one', (name) => {
  const dir = tempDir();
  const scope = join(dir, 'user.slice/user-1000.slice/session-4.scope');
  mkdirSync(scope, { recursive: true });
  symlinkSync('/bin/sh', join(dir, name));
  const server = spawn(join(dir, name));
  onTestFinished(() => stopProcess(server));

  writeFileSync(join(scope, 'cgroup.procs'), `${process.pid}\n`);
  expect(runsDisplayServer({ uid: 1000, id: '4' }, [dir])).toBe(false);
  writeFileSync(join(scope, 'cgroup.procs'), `${process.pid}\n${server.pid}\n`);
  expect(runsDisplayServer({ uid: 1000, id: '4' }, ['/nonexistent', dir])).toBe(true);
  expect(runsDisplayServer({ uid: 1000, id: '5' }, [dir])).toBe(false);
});
