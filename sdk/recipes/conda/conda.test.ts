// What needs no micromamba. test/system/toolkits has the rest.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempDir } from '../../../test/support/temp-dir.ts';
import { platformsFor } from '../platforms.ts';
import { activate } from './activation.ts';
import { readRecipe } from './recipe.ts';
import { describeDifferences, solveAlike } from './versions.ts';
import { arrangeForWindows } from './windows.ts';

function folderWith(files: Record<string, string | Buffer>) {
  const dir = tempDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return dir;
}
const environment = (text: string | Buffer) => join(folderWith({ 'environment.yml': text }), 'environment.yml');

describe('a recipe', () => {
  test.each([
    ['python=3.13 numpy', ['numpy', 'python=3.13']],
    [' numpy,python=3.13,  7zip ', ['7zip', 'numpy', 'python=3.13']],
    ['python 3.13 numpy >= 2, <3', ['numpy>=2,<3', 'python 3.13']],
    ['conda-forge::r-data.table python=3.13.*=*_cp313', ['python=3.13.*=*_cp313', 'r-data.table']],
  ])('is read from %s', async (line, specs) => expect(await readRecipe(line)).toEqual({ specs, variables: {} }));

  test('is read from a file as Windows saves it', async () => {
    const lines = ['\ufeffname: fit', 'channels: [conda-forge, nodefaults]', 'dependencies:', '  - python=3.10 # old'];
    const text = [...lines, '  - numpy >=2', '  - pip:', 'variables:', '  RATE: 1.10', 'prefix: C:\\envs'].join('\r\n');
    expect(await readRecipe(environment(text))).toEqual({
      specs: ['numpy >=2', 'python=3.10'],
      variables: { RATE: '1.10' },
    });
  });

  test.each([
    [' ', /Name the packages/],
    ['bioconda::samtools', /only from conda-forge, so take "bioconda::samtools" out/],
    ['-c bioconda samtools', /only from conda-forge/],
    ['samtools[channel=bioconda]', /only from conda-forge/],
    ['http://ann:secret@localhost/a.conda', /so take a URL out/],
    ['--prefix=x', /is not a conda package/],
    ['requirements.txt', /only a file that ends in \.yml/],
    ['absent.yml', /Cannot read absent\.yml: there is no such file/],
  ])('"%s" is refused', (line, message) => expect(readRecipe(line)).rejects.toThrow(message));

  test.each([
    ['channels: [conda-forge, defaults]\ndependencies: [numpy]', /take the channel defaults of .*environment\.yml out/],
    ['dependencies: [defaults::numpy]', /only from conda-forge/],
    ['dependencies:\n  - python\n  - pip:\n    - lmfit', /has a pip section/],
    ['dependencies:\n  - sel(win): pywin32', /not a package, {"sel\(win\)"/],
    ['dependencies:\n\t- numpy', /not valid YAML.*line 2/],
    ['', /no list of dependencies/],
    ['dependencies: [numpy]\nvariables: { PATH: /bin }', /leave PATH out/],
    [Buffer.from('\ufeffdependencies: [numpy]', 'utf16le'), /is not UTF-8/],
  ])('in a file is refused (%#)', (text, message) => expect(readRecipe(environment(text))).rejects.toThrow(message));
});

test('the platforms are those of the PCs that may get the job', () => {
  const pc = (os, arch, pools = [], standing = 'active') => ({ machine: { os, arch }, pools, standing });
  const pcs = [pc('Windows_NT', 'x64', ['sales']), pc('Linux', 'x64'), pc('Linux', 'arm64', [], 'unapproved')];
  const all = ['linux-x64', 'linux-arm64', 'win-x64'];
  expect(platformsFor({}, pcs, all)).toEqual(['linux-x64', 'win-x64']);
  expect(platformsFor({ pool: 'sales' }, pcs, all)).toEqual(['win-x64']);
  expect(platformsFor({ os: 'linux' }, pcs, all)).toEqual(['linux-x64']);
  expect(platformsFor({}, pcs, ['win-x64'])).toEqual(['win-x64']);
  expect(platformsFor({ pool: 'empty' }, pcs, all)).toEqual([`linux-${process.arch}`]);
  expect(platformsFor({ os: 'windows' }, [], all)).toEqual(['win-x64']);
});

test('platforms get the newest version that they share, and keep their own where they share none', async () => {
  const offers = {
    'linux-x64': {
      python: ['3.14.1', '3.13.9', '3.13.2'],
      numpy: ['2.10', '2.4', '2.3'],
      zlib: ['1.3', '1.2'],
      tk: ['9'],
    },
    'win-x64': { python: ['3.13.10', '3.13.2'], numpy: ['2.9', '2.3'], zlib: ['1.2'], tk: ['8'] },
  };
  const order = new Intl.Collator('en', { numeric: true }).compare;
  async function solve(specs, platform) {
    if (!offers[platform]) return { whyNot: 'no numpy' };
    const allows = (name, version) =>
      specs
        .map((spec) => spec.split(/([<=]=)/))
        .every(
          ([own, sign, bound]) =>
            own !== name || !sign || (sign === '==' ? version === bound : order(version, bound) <= 0),
        );
    const packages = Object.entries(offers[platform]).map(([name, versions]) => ({
      name,
      version: versions.find((version) => allows(name, version)),
    }));
    return packages.every(({ version }) => version) ? { packages } : { whyNot: 'none is so old' };
  }
  const solutions = await solveAlike(['numpy'], ['linux-x64', 'linux-arm64', 'win-x64'], solve);
  const chosen = Object.values(solutions).map(
    ({ packages, whyNot }) => whyNot ?? packages.map(({ version }) => version).join(' '),
  );
  expect(chosen).toEqual(['3.13.2 2.3 1.2 9', 'no numpy', '3.13.2 2.3 1.2 8']);
  expect(describeDifferences(['numpy'], solutions)).toMatch(/of tk \(9 on linux-x64, 8 on win-x64\)\. /);
});

describe('activation', () => {
  test("runs shell scripts, in a folder with a space and without the submitter's variables", async () => {
    const prefix = folderWith({
      'bin/tool': '',
      'ssl/cacert.pem': '',
      'jvm/bin/java': '',
      'share/maps/index': '',
      'etc/conda/env_vars.d/a.json': '{"DECLARED":"/opt/kit/data"}',
      'etc/conda/activate.d/maps.sh': `echo hello; export _SAVED=1 OWNER="$USER$NODE_ENV"
        if [ -d $CONDA_PREFIX/share/maps ]; then export MAPS=$CONDA_PREFIX/share/maps; else export NO_MAPS=1; fi
        export PATH="$CONDA_PREFIX/jvm/bin:$PATH" FLAGS='a=b c'; return 1`,
      'etc/conda/activate.d/next.sh': 'export NEXT="$MAPS/next"',
    });
    const maps = { MAPS: '{toolkit}/share/maps', NEXT: '{toolkit}/share/maps/next' };
    expect(await activate(prefix, '/opt/kit', 'linux-x64', {})).toEqual({
      layout: {
        path: ['jvm/bin', 'bin'],
        env: {
          CONDA_PREFIX: '{toolkit}',
          DECLARED: '{toolkit}/data',
          SSL_CERT_FILE: '{toolkit}/ssl/cacert.pem',
          FLAGS: 'a=b c',
          OWNER: '',
          ...maps,
        },
      },
      unread: [],
    });
  });

  test('follows batch files, and names those that do more than set variables', async () => {
    const prefix = folderWith({
      'Library/bin/a.dll': '',
      'Library/jvm/bin/java.exe': '',
      'Library/share/maps/index': '',
      'etc/conda/activate.d/a.bat': String.raw`@REM maps (and more) & so on
        @if defined MAPS (
          set "_SAVED=%MAPS%"
        ) else (
          set FIRST=yes
        )
        @set "MAPS=%CONDA_PREFIX%\Library\share\maps"
        @set "PLUGINS=%conda_prefix%\Library\plugins"
        @if not exist "%PLUGINS%" ( set "PLUGINS=" )
        if exist %MAPS% if "%ONLINE%"=="" set "ONLINE=off (for now)"
        if /i not "%FIRST%" == "YES" set WRONG=1
        setlocal EnableDelayedExpansion
        endlocal & set "URL=file:///!MAPS:\=/!%%20"
        set "Path=%CONDA_PREFIX%\Library\jvm\bin;%PATH%"`.replaceAll('\n', '\r\n'),
      'etc/conda/activate.d/b.bat': "for /f %%i in ('where cl') do (\n set CC=%%i\n)\nset AFTER=1\n)\"",
    });
    expect(await activate(prefix, '/opt/kit', 'win-x64', {})).toEqual({
      layout: {
        path: ['Library/jvm/bin', '.', 'Library/bin'],
        env: {
          CONDA_PREFIX: '{toolkit}',
          FIRST: 'yes',
          MAPS: String.raw`{toolkit}\Library\share\maps`,
          ONLINE: 'off (for now)',
          URL: 'file:///{toolkit}/Library/share/maps%20',
          AFTER: '1',
        },
      },
      unread: ['etc/conda/activate.d/b.bat'],
    });
  });
});

test("an environment for Windows has pure-Python packages and their commands in Windows' places", async () => {
  const prefix = folderWith({
    'Lib/site-packages/numpy/a.py': '',
    'lib/python3.13/site-packages/pip/b.py': '',
    'lib/R/c': '',
    'bin/pip': 'main()',
    'conda-meta/pip.json': '{"paths_data":{"paths":[{"_path":"bin/pip","path_type":"unix_python_entry_point"}]}}',
  });
  await arrangeForWindows(prefix);
  const files = readdirSync(prefix, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.map(({ parentPath, name }) => join(parentPath, name).slice(prefix.length + 1)).sort()).toEqual([
    'Lib/R/c',
    'Lib/site-packages/numpy/a.py',
    'Lib/site-packages/pip/b.py',
    'Scripts/pip-script.py',
    'Scripts/pip.bat',
    'conda-meta/pip.json',
  ]);
  expect(readFileSync(join(prefix, 'Scripts/pip.bat'), 'utf8')).toContain('..\\python.exe" "%~dp0pip-script.py" %*');
});
