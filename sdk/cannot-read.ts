import { explainFileError } from '@idlegrid/records/file-errors';

/** A rejection handler that says which file could not be read, and why. */
export function cannotRead(path: string): (error: unknown) => never {
  return (error) => {
    throw explainFileError(error, 'read', path);
  };
}
