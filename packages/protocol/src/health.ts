/** Needs no token. It answers 200 only on the leader, while its scheduler runs, and 503 otherwise. */
export const healthPath = '/healthz';

export interface Health {
  leadingForMs: number;
}
