/** A failure whose message names the cause and the remedy. It is shown without a stack. */
export class GridError extends Error {
  override name = 'GridError';
}

/** The coordinator's refusal of a request. */
export class Refusal extends GridError {
  override name = 'Refusal';
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** No coordinator answered. The request may or may not have arrived. */
export class Unreachable extends GridError {
  override name = 'Unreachable';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
