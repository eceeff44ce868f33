import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Running } from '../test/support/processes.ts';
import { tempDir } from '../test/support/temp-dir.ts';

test('two workflows that are loaded in one process each keep their own modules', async () => {
  const dir = tempDir();
  for (const name of ['one', 'two']) {
    mkdirSync(join(dir, name, 'flows'), { recursive: true });
    writeFileSync(join(dir, name, 'name.mjs'), `export default '${name}';`);
    writeFileSync(
      join(dir, name, 'flows/flow.mjs'),
      `import { group } from 'idlegrid/task'; import name from '../name.mjs'; export default group().with({ name });`,
    );
  }
  const program = `import { loadWorkflow } from ${JSON.stringify(new URL('index.ts', import.meta.url))};
    for (const name of ['one', 'two']) console.log((await loadWorkflow(name + '/flows/flow.mjs')).terms.name);`;
  const run = new Running([process.execPath, '--input-type=module', '--eval', program], { cwd: dir });
  expect(await run.ended).toMatchObject({ status: 0, stdout: 'one\ntwo\n' });
});
