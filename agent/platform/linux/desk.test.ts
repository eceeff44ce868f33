import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { desk } from './desk.ts';
import { installedLink, makePrivateDir } from './folders.ts';

async function listen(dir, greeting = 'hello') {
  const listener = await desk.listen(dir, (connection) => connection.end(greeting));
  onTestFinished(() => listener.close());
  return listener;
}

describe.runIf(process.platform === 'linux')('the desk socket and the data folder', () => {
  test('works in a folder whose path is too long for a socket, and goes when closed', async () => {
    const dir = join(tempDir(), 'long '.repeat(40));
    mkdirSync(dir);
    const listener = await listen(dir);
    expect(await text(await desk.connect(dir))).toBe('hello');
    listener.close();
    expect(existsSync(join(dir, 'desk.sock'))).toBe(false);
    await expect(desk.connect(dir)).rejects.toThrow('No agent is running');
  });

  test('refuses a second agent on one folder, and leaves the first alone', async () => {
    const dir = tempDir();
    await listen(dir, 'first');
    await expect(listen(dir, 'second')).rejects.toThrow('Another agent is already running');
    expect(await text(await desk.connect(dir))).toBe('first');
  });

  test("a killed agent's socket is not in the way", async () => {
    const dir = tempDir();
    const source = `import { desk } from ${JSON.stringify(join(import.meta.dirname, 'desk.ts'))};
      await desk.listen(process.argv[1], () => {}); console.log('listening');`;
    const agent = spawn(process.execPath, ['--input-type=module', '--eval', source, dir]);
    await once(agent.stdout, 'data');
    agent.kill('SIGKILL');
    await once(agent, 'exit');
    await expect(desk.connect(dir)).rejects.toThrow('No agent is running');
    await listen(dir);
    expect(await text(await desk.connect(dir))).toBe('hello');
  });

  test('a folder that others could read becomes private', async () => {
    const dir = join(tempDir(), 'data');
    mkdirSync(dir, { mode: 0o755 });
    await makePrivateDir(dir);
    expect(statSync(dir).mode & 0o777).toBe(0o700);
  });

  test('reads a link as a Windows editor saves it, until it is forgotten', async () => {
    const dir = tempDir();
    writeFileSync(join(dir, 'link'), '\uFEFFthe-link\r\n');
    const installed = await installedLink(dir);
    expect(installed.link).toBe('the-link');
    await installed.forget();
    expect(await installedLink(dir)).toBeUndefined();
  });
});
