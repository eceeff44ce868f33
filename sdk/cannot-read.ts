export { cannotRead } from '@idlegrid/records/file-errors';
