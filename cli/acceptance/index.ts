// Takes one PC through the agent's whole life, and prints a report.
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { release as systemRelease, tmpdir, type } from 'node:os';
import { join } from 'node:path';
import { GridError, messageOf } from '@idlegrid/basics';
import { release, type Address } from '@idlegrid/protocol';
import { interruption } from '../exit.ts';
import { print } from '../terminal.ts';
import { TrialGrid } from './grid.ts';
import { linuxPc } from './linux.ts';
import * as steps from './steps.ts';
import { windowsPc } from './windows.ts';

/** These do not depend on each other, so one that fails does not hide the rest. */
const whileJoined = {
  doctor: steps.askDoctor,
  module: steps.runModule,
  command: steps.runCommand,
  escape: steps.tryToEscape,
  yield: steps.giveWay,
};

export async function accept(packageFile: string, outside: Address | undefined): Promise<void> {
  if (!existsSync(packageFile)) throw new GridError(`There is no ${packageFile}. "npm run package" builds one.`);
  const pc = (process.platform === 'win32' ? windowsPc : linuxPc)(packageFile);
  const [trace] = await pc.traces();
  if (trace) throw new GridError(`This PC has an agent (${trace}), which the check would remove. Use a spare PC.`);

  const resources = new AsyncDisposableStack();
  const failed: string[] = [];
  try {
    const dir = await mkdtemp(join(tmpdir(), 'idlegrid-accept-'));
    resources.defer(() => rm(dir, { recursive: true, force: true, maxRetries: 10 }));
    const grid = new TrialGrid(dir, interruption());
    const trial = { pc, grid, outside: outside && (await steps.findOutside(outside)) };
    await grid.serve(resources);
    const passes = async (name: string, step: (trial: steps.Trial) => Promise<string>): Promise<boolean> => {
      const [mark, detail] = await step(trial).then(
        (seen) => ['ok  ', seen],
        (error: unknown) => ['FAIL', messageOf(error)],
      );
      print(`${mark}  ${name.padEnd(9)}  ${detail!.replaceAll('\n', '\n      ')}`);
      if (mark === 'FAIL') failed.push(name);
      return mark !== 'FAIL';
    };

    print(`Idlegrid ${release} on ${type()} ${systemRelease()}. Leave the keyboard and mouse alone until it ends.`);
    if ((await passes('install', steps.install)) && (await passes('join', steps.joinGrid))) {
      for (const [name, step] of Object.entries(whileJoined)) if (!grid.signal.aborted) await passes(name, step);
    }
    if (failed.length > 0) {
      const agent = await grid.agent().catch(() => undefined);
      const state = agent ? [`${agent.state}: ${agent.reason}`, ...agent.warnings].join('\n') : 'not known';
      print(`\nThe agent is ${state}\nThe end of its log:\n${await pc.readLog()}`);
    }
    if ((await pc.traces()).length > 0) await passes('uninstall', steps.uninstall);
    grid.signal.throwIfAborted();
  } finally {
    await resources.disposeAsync();
  }
  if (failed.length > 0) throw new GridError(`This PC failed: ${failed.join(', ')}.`);
  print('This PC passed.');
}
