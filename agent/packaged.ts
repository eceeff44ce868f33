// The entry point of the packaged executable. On Linux it is both the agent and, started by itself, the runner.
// On Windows an office signs it and allows it everywhere, so it must run no script: the runner is a program apart.
import { constants, Script } from 'node:vm';
import type { Runtime } from './platform/platform.ts';
import { installedFile, runner } from './platform/windows/service/files.ts';
import type { TaskModule } from './runner/chunk-run.ts';

const runnerWord = 'runner';

const isWindows = process.platform === 'win32';
const runnerScript = installedFile(runner.folder, runner.script);

const runnerApart: Runtime = {
  executable: installedFile(runner.folder, runner.program),
  files: [runnerScript],
  args: (nodeOptions) => [...nodeOptions, runnerScript],
};

const runnerWithin: Runtime = {
  executable: process.execPath,
  files: [],
  args: (nodeOptions) => [
    `--node-options=${[...nodeOptions, '--disable-warning=ExperimentalWarning'].map(quote).join(' ')}`,
    runnerWord,
  ],
};

/** Node splits these options as it does NODE_OPTIONS, and a folder's name may hold spaces. */
function quote(option: string): string {
  return `"${option.replaceAll(/["\\]/g, '\\$&')}"`;
}

/** The executable's own `import()` reaches only built-in modules. */
function importFile(url: string): Promise<TaskModule> {
  const script = new Script('(url) => import(url)', {
    importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  });
  return (script.runInThisContext() as typeof importFile)(url);
}

const args = process.argv.slice(2);
// A helper runs all day in every login. Without the rest of the agent it is 5 MB smaller.
const isLinuxHelper = process.platform === 'linux' && args[0] === 'helper' && !args[1]?.startsWith('-');
if (args[0] === runnerWord && !isWindows)
  void import('./runner/serve.ts').then(({ serveAgent }) => serveAgent(importFile));
else if (isLinuxHelper)
  void import('./platform/linux/presence/helper.ts').then(({ runHelper }) => runHelper(args.slice(1)));
else void import('./program.ts').then(({ runProgram }) => runProgram(isWindows ? runnerApart : runnerWithin, args));
