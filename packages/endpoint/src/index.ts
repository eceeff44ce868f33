export { Endpoint } from './endpoint.ts';
export { fetchAuthority } from './trust.ts';
