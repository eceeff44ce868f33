import { createRequire } from 'node:module';

const pinnedMajor = 26;

/** The Node that Idlegrid runs on: this one where it is new enough, otherwise the copy installed with the package. */
export function pinnedNode() {
  if (Number.parseInt(process.versions.node) >= pinnedMajor) return process.execPath;
  const [system, binary] = process.platform === 'win32' ? ['win', 'node.exe'] : [process.platform, 'node'];
  const name = `node-${system}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/${binary}`);
  } catch {
    throw new Error(
      `Idlegrid needs Node ${pinnedMajor}. This is Node ${process.versions.node}, and the optional package ${name} ` +
        `is missing. Install Node ${pinnedMajor}, or install Idlegrid again without --omit=optional.`,
    );
  }
}
