import { diffArrays } from 'diff';

/** The original's lines from `from` up to `to` give way to `lines`. */
interface Change {
  from: number;
  to: number;
  lines: string[];
}

const linesOf = (text: string): string[] => text.split(/\r?\n/);

function changesTo(original: string[], changed: string[]): Change[] | undefined {
  const parts = diffArrays(original, changed, { timeout: 1000 });
  const changes: Change[] = [];
  let at = 0;
  for (const { added, removed, value } of parts ?? []) {
    const to = added ? at : at + value.length;
    if (added || removed) {
      const last = changes.at(-1)?.to === at ? changes.pop() : undefined;
      changes.push({ from: last?.from ?? at, to, lines: (last?.lines ?? []).concat(added ? value : []) });
    }
    at = to;
  }
  return parts && changes;
}

/**
 * Two people's changes to one text, or nothing where they touch. Changes are placed by line number: a patch, which
 * looks for its surroundings, could land in another pool that has the same windows.
 */
export function merge(original: string, mine: string, theirs: string): string | undefined {
  let lines = linesOf(original);
  const [my, their] = [mine, theirs].map((text) => changesTo(lines, linesOf(text)));
  if (!my || !their || my.some((a) => their.some((b) => a.from <= b.to && b.from <= a.to))) return undefined;
  for (const change of [...my, ...their].sort((a, b) => b.from - a.from))
    lines = lines.slice(0, change.from).concat(change.lines, lines.slice(change.to));
  return lines.join('\n');
}
