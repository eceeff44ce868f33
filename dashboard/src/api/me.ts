import type { Reply, RouteName } from '@idlegrid/protocol';
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';

export const Me = createContext<Reply<'whoAmI'>>(undefined!);

/** Only those who see several teams need to be told whose a thing is. */
export function useSeesAllTeams(): boolean {
  const { role, team } = useContext(Me);
  return role === 'admin' || team === null;
}

/** The page offers what the coordinator would allow, by reading the same table. */
export function useMay(): (route: RouteName) => boolean {
  const { role } = useContext(Me);
  return (route) => ROUTES[route].callers.includes(role);
}
