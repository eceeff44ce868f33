import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder that goes when the test ends. Its name has a space and an accent, as users' folders do. */
export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'idlegrid é-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}
