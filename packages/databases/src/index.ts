// Cheap to import. What connects is in postgres/connect.ts and mysql/connect.ts, which load their drivers.
export { codeOf, explainDatabaseError, remedyFor } from './errors.ts';
export { isDatabaseUrl, parseServerUrl, redactUrl, sqlitePathOf } from './url.ts';
