import type { VNode } from 'preact';
import { useFilter } from '../place.ts';

interface Batches {
  before: number | undefined;
  /** `next` is the number of the last item shown, where there are older ones. */
  pager: (next: number | undefined, isCurrent: boolean) => VNode | false;
}

/**
 * For a listing that the coordinator gives newest first, so many at a time. The address has the mark of each page that
 * led to this one. A mark is a number and not an item, so it outlasts that item's deletion.
 */
export function useBatches(): Batches {
  const [trail, setTrail] = useFilter('before');
  const marks = trail.match(/\d{1,15}/g)?.map(Number) ?? [];
  return {
    before: marks.at(-1),
    pager: (next, isCurrent) =>
      (marks.length > 0 || next !== undefined) && (
        <nav class="pager" aria-label="Pages">
          <button disabled={marks.length === 0} onClick={() => setTrail(marks.slice(0, -1).join('.'))}>
            Newer
          </button>
          <button
            disabled={next === undefined}
            aria-disabled={!isCurrent}
            onClick={() => isCurrent && setTrail([...marks, next].join('.'))}
          >
            Older
          </button>
        </nav>
      ),
  };
}
