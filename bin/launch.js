import { spawn } from 'node:child_process';
import { pinnedNode } from '../packages/installation/src/pinned-node.js';

const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Runs a bundle from dist/: in this process on the pinned Node, and otherwise in a child that is. */
export async function launch(bundle) {
  let node;
  try {
    node = pinnedNode();
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
  if (node !== process.execPath) return relay(node);
  if (process.send) dieWithLauncher();
  await import(`../dist/${bundle}.js`);
}

function relay(node) {
  const child = spawn(node, process.argv.slice(1), { stdio: ['inherit', 'inherit', 'inherit', 'ipc'] });
  // On Windows the console itself tells the child, and kill() would end it with no chance to tidy up.
  const passOn = (signal) => process.platform !== 'win32' && child.kill(signal);
  for (const signal of signals) process.on(signal, passOn);
  child.on('error', (error) => {
    console.error(`Cannot start ${node}: ${error.message}`);
    process.exit(1);
  });
  child.on('exit', (status, signal) => {
    if (!signal) process.exit(status);
    process.exitCode = 1;
    process.off(signal, passOn).kill(process.pid, signal);
  });
}

/** The channel closes only when the launcher was killed outright, so this process goes the same way. */
function dieWithLauncher() {
  const die = () => process.kill(process.pid, 'SIGKILL');
  if (!process.connected) die();
  process.on('disconnect', die);
  process.channel.unref();
}
