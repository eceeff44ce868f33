// BOINC's client with one task. It would contact outside hosts and probe every display, so it runs in a network
// namespace that has nothing but loopback, with an X server of its own.
import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run, stopProcess } from '../../support/desktop.ts';
import { spinningTask, taskBytes, timeYields } from './yielding.ts';

const url = 'http://127.0.0.1/bench/';
const project = 'projects/127.0.0.1_bench';
const platform = process.arch === 'x64' ? 'x86_64-pc-linux-gnu' : 'aarch64-unknown-linux-gnu';

const app = `
#include <boinc_api.h>
#include <cstdlib>
#include <cstring>
int main() {
  boinc_init();
  volatile char* memory = (char*) memset(malloc(${taskBytes}), 1, ${taskBytes});
  for (;;) memory[0]++;
}`;

const appInfo = `
<app><name>spin</name></app>
<file_info><name>spin</name><executable/><status>1</status></file_info>
<app_version>
  <app_name>spin</app_name><version_num>1</version_num><platform>${platform}</platform><api_version>7.20.0</api_version>
  <file_ref><file_name>spin</file_name><main_program/></file_ref>
</app_version>`;

const files = {
  'cc_config.xml': `<cc_config><options>
    <dont_contact_ref_site>1</dont_contact_ref_site><no_info_fetch>1</no_info_fetch><no_gpus>1</no_gpus>
    <skip_cpu_benchmarks>1</skip_cpu_benchmarks><unsigned_apps_ok>1</unsigned_apps_ok>
    <dont_check_file_sizes>1</dont_check_file_sizes>
  </options></cc_config>`,
  'global_prefs_override.xml': `<global_preferences>
    <run_if_user_active>0</run_if_user_active><idle_time_to_run>0.05</idle_time_to_run>
    <suspend_cpu_usage>0</suspend_cpu_usage>
  </global_preferences>`,
  'account_127.0.0.1_bench.xml': `<account><master_url>${url}</master_url><authenticator>none</authenticator></account>`,
  [`${project}/app_info.xml`]: `<app_info>${appInfo}</app_info>`,
  'client_state.xml': `<client_state>
    <project><master_url>${url}</master_url><project_name>bench</project_name></project>
    <workunit>
      <name>work</name><app_name>spin</app_name><version_num>1</version_num>
      <rsc_fpops_est>1e15</rsc_fpops_est><rsc_fpops_bound>1e18</rsc_fpops_bound>
      <rsc_memory_bound>5e8</rsc_memory_bound><rsc_disk_bound>1e8</rsc_disk_bound>
    </workunit>
    <result>
      <name>work_0</name><wu_name>work</wu_name><version_num>1</version_num><platform>${platform}</platform><state>2</state>
      <report_deadline>4e9</report_deadline>
    </result>
    <user_network_request>3</user_network_request>
  </client_state>`,
};

export function hasBoinc() {
  return ['/usr/bin/boinc', '/usr/include/boinc/boinc_api.h', '/usr/bin/g++'].every(existsSync);
}

export async function timeBoinc(rounds: number) {
  using work = mkdtempDisposableSync(join(tmpdir(), 'idlegrid-boinc-'));
  const at = (name: string) => join(work.path, name);
  for (const dir of [project, 'sockets']) mkdirSync(at(dir), { recursive: true });
  // Parts of its parser read one element a line.
  for (const [name, xml] of Object.entries(files)) writeFileSync(at(name), `${xml.replaceAll('><', '>\n<')}\n`);
  writeFileSync(at('spin.cc'), app);
  const libraries = ['-I/usr/include/boinc', '-lboinc_api', '-lboinc', '-pthread'];
  await run('g++', [at('spin.cc'), '-o', at(`${project}/spin`), ...libraries]);

  const box = spawn(
    'bwrap',
    [
      ['--unshare-net', '--unshare-pid', '--unshare-ipc', '--die-with-parent', '--clearenv', '--ro-bind', '/', '/'],
      ['--dev', '/dev', '--proc', '/proc', '--tmpfs', '/run', '--tmpfs', '/tmp', '--bind', work.path, work.path],
      ['--bind', at('sockets'), '/tmp/.X11-unix', '--chdir', work.path, '/bin/sh', '-c'],
      ['Xvfb :0 -noreset -displayfd 1 -screen 0 64x64x8 | { read number; DISPLAY=:0 boinc --no_gui_rpc; }'],
    ].flat(),
    { stdio: 'ignore' },
  );
  try {
    await spinningTask(box.pid!);
    return await timeYields(box.pid!, at('sockets/X0'), rounds);
  } finally {
    await stopProcess(box);
  }
}
