import { structuredPatch } from 'diff';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';

const marks: Record<string, string> = { '+': 'good', '-': 'bad' };

export function Changes({ from, to }: { from: string; to: string }): VNode {
  const patch = useMemo(
    () => structuredPatch('', '', from, to, '', '', { context: 2, stripTrailingCr: true, timeout: 500 }),
    [from, to],
  );
  if (!patch) return <pre>{to}</pre>;
  if (patch.hunks.length === 0) return <p class="quiet">The text is the same.</p>;
  return (
    <div class="changes" tabIndex={0}>
      {patch.hunks.map(({ lines }) => (
        <div>{lines.map((line) => !line.startsWith('\\') && <div class={marks[line[0]!]}>{line}</div>)}</div>
      ))}
    </div>
  );
}
