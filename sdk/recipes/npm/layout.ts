// Arranges packages in node_modules folders, so that each finds the versions that it finds on the author's disk.
// It uses no links, which Windows does not allow a task.
import { GridError } from '@idlegrid/basics';
import type { Installed } from './installed.ts';

/** By their places, which are paths with forward slashes. A package may have several. */
export type Layout = Map<string, Installed>;

const deepestNesting = 20;

export function layOut(roots: Installed[]): Layout {
  const layout: Layout = new Map();
  const placed = new Set<Installed>();
  const waiting: string[] = [];
  function put(place: string, installed: Installed): void {
    if (place.split('node_modules/').length > deepestNesting)
      throw new GridError(`The versions of ${installed.name} depend on each other in a circle. Run "npm dedupe".`);
    layout.set(place, installed);
    placed.add(installed);
    waiting.push(place);
  }
  function seenFrom(place: string, name: string): Installed | undefined {
    const folders = place.split('/').map((_, at, parts) => `${parts.slice(0, parts.length - at).join('/')}/`);
    return [...folders, ''].map((folder) => layout.get(`${folder}node_modules/${name}`)).find(Boolean);
  }

  for (const [number, root] of roots.entries()) {
    if (placed.has(root)) continue;
    const top = `node_modules/${root.name}`;
    put(layout.has(top) ? `${number}/${top}` : top, root);
    for (let place; (place = waiting.shift());) {
      for (const [name, dependency] of layout.get(place)!.dependencies) {
        const seen = seenFrom(place, name);
        if (seen !== dependency) put(`${seen ? `${place}/` : ''}node_modules/${name}`, dependency);
      }
    }
  }
  return layout;
}
