import type { Reply, RouteName } from '@idlegrid/protocol';
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';

export const Me = createContext<Reply<'whoAmI'>>(undefined!);

/** The page offers what the coordinator would allow, by reading the same table. */
export function useMay(): (route: RouteName) => boolean {
  const { role } = useContext(Me);
  return (route) => ROUTES[route].callers.includes(role);
}
