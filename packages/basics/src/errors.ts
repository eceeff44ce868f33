/** A failure whose message names the cause and the remedy. It is shown without a stack. */
export class GridError extends Error {
  override name = 'GridError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
