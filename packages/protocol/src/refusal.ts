import { GridError } from '@idlegrid/basics/errors';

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
