// A Windows PC for the tests: this machine on Windows, and a new Wine prefix elsewhere.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { emulator, wineRoot } from './wine-tree.ts';

export const isWine = process.platform !== 'win32';
const wine = '/usr/lib/wine/wine64';
const wineServer = '/usr/lib/wine/wineserver64';

export class Pc {
  /** Its name has a space and an accent, as users' folders do. It goes with the PC. */
  dir = mkdtempSync(join(tmpdir(), 'idlegrid é-'));
  #prefix = join(this.dir, 'prefix');
  #children = new Set();
  #started = 0;

  static async boot() {
    const pc = new Pc();
    if (!isWine) return pc;
    mkdirSync(pc.#prefix);
    await pc.#startWine();
    return pc;
  }

  /** Wine gives a service ten seconds to start, which is too few in an emulator. It reads the setting at boot. */
  async bePatientWithServices() {
    if (!isWine) return;
    await this.run('reg', [
      'add',
      'HKLM\\SYSTEM\\CurrentControlSet\\Control',
      '/v',
      'ServicesPipeTimeout',
      '/d',
      '180000',
      '/f',
    ]);
    await this.#stopWine();
    await this.#startWine();
  }

  async #startWine() {
    await this.#launch(wineServer, ['--persistent']).ended;
    // The first program fills the prefix, and starts Wine's services.
    await this.run('cmd', ['/c', 'ver']);
  }

  async #stopWine() {
    for (const order of ['--kill', '--wait']) await this.#launch(wineServer, [order]).ended;
  }

  /** A path of this machine, as Windows programs write it. */
  path(hostPath) {
    return isWine ? `Z:\\host${hostPath.replaceAll('/', '\\')}` : hostPath;
  }

  /** A path on drive C:, as this machine writes it. */
  hostPath(path) {
    return isWine ? join(this.#prefix, 'drive_c', path.slice('C:\\'.length).replaceAll('\\', '/')) : path;
  }

  start(program, args, env = {}) {
    return isWine ? this.#launch(wine, [program, ...args], env) : this.#launch(program, args, env);
  }

  /** The exit status, and all that the program printed. */
  async attempt(program, args, env) {
    const started = this.start(program, args, env);
    return { status: await started.ended, output: started.output() };
  }

  async run(program, args, env) {
    const { status, output } = await this.attempt(program, args, env);
    if (status !== 0) throw new Error(`${program} ${args[0]} ended with ${status}:\n${output}`);
    return output;
  }

  /** For a program that reads its own command line, as msiexec does, and so needs quotes where a person puts them. */
  runLine(line) {
    return this.run('cmd', ['/d', '/c', '%LINE%'], { LINE: line, WINEDEBUG: '-all,err+all' });
  }

  /** The running programs, with their names in lower case. */
  async programs() {
    const listing = await this.run('tasklist', ['/fo', 'csv', '/nh']);
    return [...listing.matchAll(/^"([^"]+)","(\d+)"/gm)].map(([, name, id]) => ({ name: name.toLowerCase(), id }));
  }

  async shutDown() {
    for (const child of this.#children) child.kill('SIGKILL');
    if (isWine) await this.#stopWine();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 10 });
  }

  /** Output goes to a file: Wine's own services would hold a pipe open for ever. */
  #launch(program, args, extraEnv) {
    const log = join(this.dir, `output-${++this.#started}.txt`);
    const output = openSync(log, 'a');
    const enter = [
      '--map-root-user',
      '--mount',
      'bash',
      join(import.meta.dirname, 'enter-wine-tree.sh'),
      wineRoot,
      emulator,
    ];
    const wineEnv = {
      PATH: '/usr/sbin:/usr/bin:/sbin:/bin',
      HOME: `/host${this.dir}`,
      XDG_RUNTIME_DIR: `/host${this.dir}`,
      LC_ALL: 'C.UTF-8',
      WINEPREFIX: `/host${this.#prefix}`,
      WINESERVER: wineServer,
      WINEDEBUG: process.env.WINEDEBUG ?? '-all',
      // No offers to download .NET or a browser, and no debugger that waits after a crash.
      WINEDLLOVERRIDES: 'mscoree,mshtml=;winedbg.exe=d',
    };
    const child = spawn(isWine ? 'unshare' : program, isWine ? [...enter, program, ...args] : args, {
      cwd: this.dir,
      env: { ...(isWine ? wineEnv : process.env), ...extraEnv },
      stdio: ['ignore', output, output],
    });
    closeSync(output);
    this.#children.add(child);
    const ended = once(child, 'exit').then(([status, signal]) => {
      this.#children.delete(child);
      return status ?? signal;
    });
    return { ended, kill: () => child.kill('SIGKILL'), output: () => readFileSync(log, 'utf8') };
  }
}
