// Where in the dashboard the reader is. It is kept in the address's fragment, so that links and Back work.
import { Shared } from './page-state.ts';

export interface Place {
  page: string;
  /** What the page shows, such as a job's id. */
  subject: string | undefined;
  query: URLSearchParams;
}

function read(): Place {
  const [, page = '', subject, query] = /^#\/(\w*)(?:\/(\w+))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { page, subject, query: new URLSearchParams(query) };
}

export const place = new Shared(read());
addEventListener('hashchange', () => (place.value = read()));

export function goTo(link: string): void {
  location.hash = link;
  place.value = read();
}

/** Like `goTo`, but Back skips the place that is left. */
export function replacePlace(link: string): void {
  location.replace(link);
  place.value = read();
}

export function linkTo(path: string, query: Record<string, string> = {}): string {
  const given = new URLSearchParams(query);
  return `#/${path}${given.size > 0 ? `?${given.toString()}` : ''}`;
}
