// For the hidden commands that a coordinator runs.
import { rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename } from 'node:path';
import { Connection } from '@idlegrid/endpoint';
import { childScratchPrefix, parseLink } from '@idlegrid/protocol';
import { exitStatus } from './exit.ts';

/** Ends this process once the coordinator has gone: a successor sends another child, in whose way this one must not be. */
export function connectAsChild(): Connection {
  process.stdin.resume().on('end', () => {
    try {
      if (basename(tmpdir()).startsWith(childScratchPrefix)) rmSync(tmpdir(), { recursive: true, force: true });
    } finally {
      process.exit(exitStatus.failed);
    }
  });
  return new Connection(parseLink(process.env.IDLEGRID_LINK ?? ''), { patienceMs: 5000 });
}
