export { isDatabaseUrl, redactUrl } from '@idlegrid/databases';
