// What build.ts provides.
declare const ROUTES: Record<
  import('@idlegrid/protocol').RouteName,
  Pick<import('@idlegrid/protocol').Route, 'method' | 'path' | 'callers'> & { takesOrderId: boolean }
>;
declare const PROTOCOL_HEADERS: Record<string, string>;
declare module '*.css';
