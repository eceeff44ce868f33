import { GridError } from '@idlegrid/basics';

const explanations: Record<string, string> = {
  ENOENT: 'there is no such file or folder. Check the path.',
  ENOTDIR: 'a part of the path is not a folder. Check the path.',
  EISDIR: 'it is a folder. Name a file.',
  EACCES: 'permission was denied. Change its permissions, or choose another place.',
  EPERM: 'it is protected, or open in another program. Close it there, or choose another place.',
  EBUSY: 'it is open in another program. Close it there.',
  EROFS: 'the disk is read-only. Choose another place.',
  ENOSPC: 'the disk is full. Free some space, or choose another place.',
  EPIPE: 'the program that was reading it has stopped.',
  Z_BUF_ERROR: 'its gzip data is cut short. Copy or download it again.',
  Z_DATA_ERROR: 'its gzip data is damaged. Copy or download it again.',
};

/** Puts the system's refusal of a file into words. Any other error comes back as it is. */
export function explainFileError(error: unknown, action: 'read' | 'write', name: string): unknown {
  if (!(error instanceof Error && 'errno' in error && 'code' in error)) return error;
  const explanation =
    error.code === 'EISDIR' && action === 'read'
      ? 'it is a folder. Name a file, or several with a glob.'
      : (explanations[String(error.code)] ?? error.message);
  return new GridError(`Cannot ${action} ${name}: ${explanation}`, { cause: error });
}

/** A rejection handler that says which file could not be read, and why. */
export function cannotRead(path: string): (error: unknown) => never {
  return (error) => {
    throw explainFileError(error, 'read', path);
  };
}

export function cannotWrite(path: string): (error: unknown) => never {
  return (error) => {
    throw explainFileError(error, 'write', path);
  };
}
