import type { VNode } from 'preact';
import { useState } from 'preact/hooks';

/** For a listing that the coordinator gives newest first, so many at a time, from before a given item. */
export function useBatches<Mark>(): { before: Mark | undefined; pager: (next: Mark | undefined) => VNode | false } {
  const [marks, setMarks] = useState<Mark[]>([]);
  return {
    before: marks.at(-1),
    pager: (next) =>
      (marks.length > 0 || next !== undefined) && (
        <nav class="pager" aria-label="Pages">
          <button disabled={marks.length === 0} onClick={() => setMarks(marks.slice(0, -1))}>
            Newer
          </button>
          <button disabled={next === undefined || next === marks.at(-1)} onClick={() => setMarks([...marks, next!])}>
            Older
          </button>
        </nav>
      ),
  };
}
