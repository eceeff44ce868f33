import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startGrid } from '../../support/grid.ts';
import { describeNeeding } from '../../support/needs.ts';
import { idlegridBin } from '../../support/processes.ts';
import { mountSmallDisk } from '../../support/small-disk.ts';
import { tempDir } from '../../support/temp-dir.ts';
import { UserShell } from '../../support/user-shell.ts';
import { addAbsentPc, builtIn, own, sharedDir } from './stage.ts';

const root = join(import.meta.dirname, '../../..');
const cache = sharedDir();
const env = { XDG_CACHE_HOME: cache };
const hidePython =
  'for p in /usr/bin/python* /usr/local/bin/python*; do [ -f $p ] && mount --bind /dev/null $p; done; exec "$@"';

const drafts = () => readdirSync(join(cache, 'idlegrid/recipes')).filter((name) => name.startsWith('draft'));

function runHere(conda: string, command: string[], more = {}) {
  const args = [
    'run',
    '--local',
    '--conda',
    conda,
    '--range',
    '1..1',
    '-o',
    '-',
    '--output-format',
    'jsonl',
    '--',
    ...command,
  ];
  return new UserShell().start([process.execPath, idlegridBin, ...args], { env: { ...env, ...more } });
}

test('without micromamba, it says how to get it', async () => {
  const { status, stderr } = await runHere('python', ['python'], { MAMBA_EXE: '/absent/micromamba' }).ended;
  expect([status, stderr]).toEqual([1, expect.stringMatching(/needs micromamba on this machine.*installation/)]);
});

describeNeeding(['micromamba', 'bwrap', 'pgrep'], 'conda', () => {
  test('the example runs on a PC that has no Python, and is built once for it and for Windows', async () => {
    const grid = await startGrid();
    cpSync(join(root, 'examples/fits'), grid.dir, { recursive: true });
    await grid.startAgent({ slots: 2, under: ['unshare', '--mount', 'sh', '-c', hidePython, 'sh'] });
    await addAbsentPc(grid, 'Windows_NT', 'x64');
    grid.write('.condarc', 'channels: [absent]\ncreate_default_packages: [absent]\n');
    const settings = { ...env, CONDARC: join(grid.dir, '.condarc'), CONDA_CHANNELS: 'absent', CONDA_SUBDIR: 'osx-64' };
    const run = async (...args: string[]) => {
      const ended = await grid.run(['run', '--conda', ...args], { env: settings });
      expect(ended.status, ended.stderr).toBe(0);
      return ended;
    };
    const fit = (folder: string) =>
      run(
        'python numpy',
        ...`--each data --file fit.py --output ${folder}/{stem}.json -- python fit.py {in} {out}`.split(' '),
      );

    const said = (await Promise.all([fit('fits'), fit('twin')])).map(({ stderr }) => stderr).join('');
    expect(JSON.parse(grid.read('fits/north.json'))).toEqual({ slope: 2, intercept: 1 });
    expect(JSON.parse(grid.read('twin/south.json'))).toEqual({ slope: -0.5, intercept: 10 });
    expect(said.match(/(?<=Installing .* for )[\w-]+(?=\.)/g).sort()).toEqual([own, 'win-x64']);
    expect((await fit('fits')).stderr).toMatch(/^Nothing to do/);

    // The same packages in a file are the same build. Python compiles nothing, and finds its certificates.
    grid.write(
      'environment.yml',
      'channels:\n  - conda-forge\ndependencies: [numpy, python]\nvariables:\n  RATE: 1.10\n',
    );
    grid.write(
      'probe.py',
      `import os, sys
compiled = []
sys.addaudithook(lambda event, args: event == 'compile' and str(args[1]).endswith('.py') and compiled.append(args[1]))
import numpy, pip, ssl, zoneinfo
zoneinfo.ZoneInfo('Europe/Tirane')
print(compiled, os.path.isfile('/usr/bin/python3'), len(ssl.create_default_context().get_ca_certs()) > 100, os.environ['RATE'])`,
    );
    const probe = [
      '--range',
      '1..1',
      '--file',
      'probe.py',
      '-o',
      'probe/{}',
      '--',
      'sh',
      '-c',
      'python probe.py; pip -V',
    ];
    expect((await run('environment.yml', ...probe)).stderr).not.toMatch(/Choosing|Installing/);
    expect(grid.read('probe/1')).toMatch(/^\[\] False True 1\.10\npip .* from \/opt\/toolkits\/conda\//);

    const [windows, linux] = [true, false].map((wanted) =>
      builtIn(cache).find(({ path }) => path.includes('.') === wanted),
    );
    const versions = [windows, linux].map(
      ({ read }) =>
        read('conda-meta/history')
          .toString()
          .match(/^# python .*/m)[0],
    );
    expect(versions[0]).toBe(versions[1]);
    expect(windows.path).toEqual(expect.arrayContaining(['.', 'Library/bin', 'Scripts']));
    expect(windows.programs).toEqual(expect.arrayContaining(['python.exe', 'pip.bat']));
    expect(windows.env.SSL_CERT_FILE).toBe(String.raw`{toolkit}\Library\ssl\cacert.pem`);
    const compiled = windows
      .names()
      .filter((name) => /^Lib\/site-packages\/(numpy|pip)\/__pycache__\/__init__\./.test(name));
    // Its second word says that it has a hash, which is not checked.
    expect(compiled.map((name) => windows.read(name).readUInt32LE(4))).toEqual([1, 1]);
  });

  test('a schedule leaves out the platform that has no such package, and --os and --pool narrow the rest', async () => {
    const grid = await startGrid();
    await grid.startAgent({ pools: ['lab'] });
    await addAbsentPc(grid, 'Windows_NT', 'x64');
    const add = (...flags: string[]) => {
      const job = ['--conda', 'keyutils', '--sweep', 'n=1', '-o', '{n}.txt', '--', 'sh', '-c', 'command -v keyctl'];
      return grid.run(['schedule', 'add', 'keys', '--cron', '* * * * * *', ...flags, ...job], { env });
    };
    expect((await add()).stderr).toMatch(/for win-x64, so those PCs are left out: Could not solve[^]*keyutils/);
    const done = async () =>
      (await grid.api.call('listSchedules', {})).find(({ lastState }) => lastState === 'done')?.lastJob;
    let id;
    await expect.poll(async () => (id = await done())).toBeDefined();
    await grid.run(['results', id, '--output', 'out']);
    expect(grid.read('out/1.txt')).toBe('/opt/toolkits/conda/bin/keyctl\n');
    for (const flags of [
      ['--os', 'linux'],
      ['--pool', 'lab'],
    ])
      expect(await add(...flags)).toMatchObject({ status: 0, stderr: expect.not.stringMatching(/win-x64|Installing/) });
  });

  test("where no platform can be solved, the solver's reason is the error", async () => {
    const { status, stderr } = await runHere('zlib<0.1', ['true']).ended;
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/cannot be built for linux-.*Could not solve[^]*zlib <0\.1/),
    ]);
  });

  test('the SDK builds for a local grid, after a build that was killed', async () => {
    const killed = runHere('sed', ['sed', '--version']);
    await killed.says(/Installing/);
    await killed.kill();
    const script = `import { command, Grid, map } from ${JSON.stringify(join(root, 'dist/index.js'))};
      const grid = await Grid.local();
      const where = map(command('sh', '-c', 'command -v sed'), [1]).with({ output: 'out/{}' });
      await (await grid.submit(where.with({ conda: 'sed' }))).save();
      await grid.close();`;
    const shell = new UserShell();
    const { stderr } = await shell.run(['node', '--input-type=module', '-e', script], { env });
    expect(stderr).toBe('');
    expect(readFileSync(join(shell.dir, 'out/1'), 'utf8')).toBe('/opt/toolkits/conda/bin/sed\n');
    expect(drafts()).toEqual([]);
  });

  test('an interrupted build leaves no files and no process', async () => {
    const running = runHere('python', ['python']);
    await running.says(/Compiling/);
    const compilers = () => spawnSync('pgrep', ['-f', `${cache}/.*/bin/python`], { encoding: 'utf8' }).stdout;
    await expect.poll(compilers).not.toBe('');
    expect((await running.kill('SIGTERM')).status).toBe(143);
    await expect.poll(compilers, { timeout: 10_000 }).toBe('');
    expect(drafts()).toEqual([]);
  });

  test('a full disk is named, and is left as empty as it was', async () => {
    const small = join(tempDir(), 'disk');
    mountSmallDisk(small);
    const { status, stderr } = await runHere('python', ['python'], { XDG_CACHE_HOME: small }).ended;
    expect([status, stderr]).toEqual([1, expect.stringMatching(/too full to build a toolkit in .*set XDG_CACHE_HOME/)]);
    expect(builtIn(small)).toEqual([]);
    expect(readdirSync(join(small, 'idlegrid/recipes')).filter((name) => /^d(raft|ownloads)/.test(name))).toEqual([]);
  });

  // It comes to 1.4GB.
  test.runIf(process.env.IDLEGRID_TEST_PROGRAMS)('R runs, with the variables that its packages set', async () => {
    const code = 'cat(jsonlite::toJSON(coef(lm(c(3,5,7) ~ c(1,2,3)))), Sys.getenv("RSTUDIO_WHICH_R"))';
    const { stdout, stderr } = await runHere('r-base r-jsonlite', ['Rscript', '-e', code]).ended;
    expect(stdout, stderr).toContain('[1,2] /opt/toolkits/conda/bin/R');
  });
});
