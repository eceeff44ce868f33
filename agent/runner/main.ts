import { serveAgent } from './serve.ts';

serveAgent((url) => import(url));
