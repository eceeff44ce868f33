import { runProgram } from './program.ts';
import { scriptRuntime } from './script-runtime.ts';

await runProgram(scriptRuntime(), process.argv.slice(2));
