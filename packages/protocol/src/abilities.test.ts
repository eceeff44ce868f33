import { expect, test } from 'vitest';
import * as z from 'zod';
import { Work } from './messages.ts';

/** The path of every field, and of every value that selects among alternatives. */
function partsOf({ properties = {}, oneOf, anyOf, items, const: only, enum: values }: any, path = ''): string[] {
  return [
    ...(values ?? (only ? [only] : [])).map((value) => `${path}=${value}`),
    ...(oneOf ?? anyOf ?? (items ? [items] : [])).flatMap((each) => partsOf(each, path)),
    ...Object.entries(properties).flatMap(([name, each]) => [`${path}.${name}`, ...partsOf(each, `${path}.${name}`)]),
  ];
}

test('all that work can hold is covered by an ability', () => {
  const covered = {
    'any agent': `.priority .timeoutMs .memoryBytes .network .concurrency .task .task.kind .task.timezone .task.locale
      .team .task.params .task.files .task.files.name .task.files.hash .task.files.bytes .layout .layout.columns
      .layout.types .layout.header .layout.format
      .layout.format=table .layout.format=json .layout.format=text .layout.format=arguments .layout.format=step`,
    module: '.task.kind=module .task.code .task.code.hash .task.code.bytes .task.export',
    program: '.task.kind=program .task.command',
    command: '.task.kind=command .task.words',
    cores: '.cores',
    disk: '.diskBytes',
    files: '.task.output .layout.format=files',
    toolkits: '.task.toolkits .task.toolkits.name .task.toolkits.builds .task.toolkits.whyNot',
  };
  const known = new Set(Object.values(covered).join(' ').split(/\s+/));
  const added = [...new Set(partsOf(z.toJSONSchema(Work))).difference(known)];
  expect(
    added,
    'An older agent would pass over these. Give them an ability in abilities.ts, and list them here',
  ).toEqual([]);
});
