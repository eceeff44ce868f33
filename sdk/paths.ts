import { fileURLToPath } from 'node:url';

export function pathOf(place: string | URL): string {
  return place instanceof URL ? fileURLToPath(place) : place;
}
