// The grid gives the answer that a plain loop gives on the submitter's machine, or rejects the record and says why.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { parseJson } from '@idlegrid/basics';
import { resultsIn } from '@idlegrid/protocol';
import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { leaves, records, tasks } from '../support/generated-tasks.ts';
import { seeded } from '../support/seeded.ts';
import { startSlots } from '../support/slots-rig.ts';
import { tempDir } from '../support/temp-dir.ts';

const regions = fc.record({
  timezone: fc.constantFrom('Asia/Tokyo', 'Europe/Tirane', 'Asia/Calcutta', 'Australia/Lord_Howe', 'Etc/GMT+3'),
  locale: fc.constantFrom('de-DE', 'sv-SE', 'cs-CZ', 'ar-EG', 'zh-Hant-TW', 'en-IN'),
});

/** `travelled` is the table of values in docs/tasks.md. Values cross in V8's format, so none of our JSON is involved. */
const plainLoop = `
  import { readFileSync } from 'node:fs';
  import { deserialize, serialize } from 'node:v8';
  import task from './task.mjs';
  function travelled(value) {
    if (typeof value?.toJSON === 'function') value = value.toJSON();
    if (Array.isArray(value)) return value.map((each) => travelled(each) ?? null);
    if (typeof value !== 'object' || value === null) return typeof value === 'function' ? undefined : value;
    const fields = Object.entries(value).map(([key, each]) => [key, travelled(each)]);
    return Object.fromEntries(fields.filter(([, each]) => each !== undefined));
  }
  const outcomes = [];
  async function resultsOf(record) {
    if (!record.fansOut) return [travelled(await task(record))];
    const results = [];
    for await (const value of await task(record)) if (value !== undefined) results.push(travelled(value));
    return results;
  }
  for (const record of deserialize(readFileSync('records')))
    outcomes.push(await resultsOf(record).then((results) => ({ results }), ({ name, message }) => ({ thrown: { name, message } })));
  process.stdout.write(serialize(outcomes));`;

/** Each field of a recipe's result that JSON cannot hold, with the cause. */
function faultsOf(recipe, field) {
  if (typeof recipe === 'string') return leaves[recipe].cause ? [{ field, cause: leaves[recipe].cause }] : [];
  const step = (key) => (Array.isArray(recipe) ? `[${key}]` : `.${key}`);
  return Object.entries(recipe).flatMap(([key, each]) => faultsOf(each, field + step(key)));
}

test('generated tasks and records give what plain Node gives, or a rejection with the field and the cause', async () => {
  vi.stubEnv('TZ', 'America/Chicago').stubEnv('LC_ALL', 'fr_FR.UTF-8');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { bundled, run } = await startSlots();
  const seen = new Set();

  const property = fc.asyncProperty(tasks, records, regions, async ({ sources, files }, input, region) => {
    const dir = tempDir();
    for (const [name, content] of Object.entries({
      ...sources,
      ...files,
      'loop.mjs': plainLoop,
      records: serialize(input),
    })) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), content);
    }
    const env = { TZ: region.timezone, LC_ALL: region.locale };
    const plain = deserialize(execFileSync(process.execPath, ['loop.mjs'], { cwd: dir, env, maxBuffer: 2 ** 28 }));

    // A runner that is replaced hands the rest back, and the coordinator would lease it again.
    const work = await bundled(join(dir, 'task.mjs'), { files, region });
    const lines = [];
    while (lines.length < input.length) {
      const ended = await run(work, input.slice(lines.length));
      expect(ended.release ?? { cause: 'returned' }).toEqual({ cause: 'returned' });
      lines.push(...ended.lines);
    }

    for (const [at, { results, thrown }] of plain.entries()) {
      const faults = results?.length === 0 ? [] : faultsOf(input[at].recipe, 'made');
      const kind = thrown ? 'thrown' : faults.length > 0 ? 'refused' : 'result';
      seen.add(input[at].fansOut ? `generator's ${kind}` : kind);
      const failure = lines[at].startsWith('!') ? JSON.parse(lines[at].slice(1)) : undefined;
      if (kind === 'result') expect(failure ?? resultsIn(Buffer.from(lines[at])).map(parseJson)).toEqual(results);
      else if (kind === 'thrown') expect(failure).toMatchObject({ ...thrown, name: 'RangeError' });
      else {
        const isNamed = ({ field, cause }) =>
          failure?.message.includes(`"${field}"`) && failure.message.includes(cause);
        expect(faults.some(isNamed), lines[at]).toBe(true);
      }
    }
  });
  // Each run starts two processes, so a failure is not shrunk.
  await fc.assert(property, { ...seeded(1, 12), endOnFailure: true });
  expect(seen).toEqual(new Set(['result', 'refused', 'thrown'].flatMap((kind) => [kind, `generator's ${kind}`])));
});
