import { GridError, messageOf } from '@idlegrid/basics';

/** A failure to connect, whose remedy is known. */
export class ConnectionError extends Error {
  readonly remedy: string;

  constructor(words: string, remedy: string) {
    super(words);
    this.remedy = remedy;
  }
}

const login = 'Check the user and the password.';
const connection = 'The connection was lost: check the server and the network, and try again.';

/** By the code of PostgreSQL, MySQL or the system. */
const remedies: Record<string, string> = {
  '25006': 'The session is read-only: a query cannot write, and a table must be on the primary server.',
  '28000': "Check the user, and that the server's pg_hba.conf admits this machine with this sslmode.",
  '28P01': login,
  '3D000': 'Check its name. Make it first, with "createdb", if it is new.',
  '40001': 'A replica gave way to changes from its primary. Try again, or use the primary.',
  '53100': "Make room on the server's disk.",
  '53300': "Raise the server's max_connections.",
  '57014': "The server stopped the statement. If it needs longer, raise the user's statement_timeout.",
  '57P01': connection,
  ER_ACCESS_DENIED_ERROR: 'Check the user and the password, and whether the account needs TLS or a certificate.',
  ER_SECURE_TRANSPORT_REQUIRED: 'Add ssl-mode=REQUIRED to the URL.',
  PROTOCOL_CONNECTION_LOST: connection,
  ECONNRESET: connection,
};

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException | undefined)?.code ?? '';
}

export function wordsOf(error: unknown): string {
  // Node reports a host's several addresses together, under an empty message.
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}

export function remedyFor(error: unknown): string | undefined {
  return error instanceof ConnectionError ? error.remedy : remedies[codeOf(error)];
}

/** Keeps a driver's words but not its error, whose properties can hold a password. */
export function explainDatabaseError(error: unknown, what: string, advice: string): GridError {
  if (error instanceof GridError) return error;
  const words = wordsOf(error)
    .slice(0, 1000)
    .replace(/\p{Cc}/gu, ' ')
    .replace(/[.\s]+$/, '');
  return new GridError(`${what}: ${words}. ${advice}`);
}
