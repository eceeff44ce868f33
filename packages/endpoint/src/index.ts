export { Connection } from './connection.ts';
export { outcomesOf, rejectionsOf } from './download.ts';
export { Endpoint } from './endpoint.ts';
export { configuredLink, loginFile, saveLogin } from './login.ts';
export { fetchAuthority } from './trust.ts';
export { Turns } from './turns.ts';
export { upload, type Reading } from './upload.ts';
