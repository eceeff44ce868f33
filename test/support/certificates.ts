import { execFileSync } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { serverFolder, serverUser } from './server-process.ts';

/** A private authority, a stranger, and certificates from the first: for localhost and 127.0.0.1, and for the user "holder". */
export function makeCertificates() {
  const dir = serverFolder();
  function make(name: string, ...options: string[]) {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(' ');
    const [cert, key] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
    execFileSync('openssl', [...request, '-out', cert, '-keyout', key, ...options], { ...serverUser, stdio: 'pipe' });
    return { cert, key };
  }
  const authority = make('authority');
  const signed = ['-CA', authority.cert, '-CAkey', authority.key, '-addext', 'basicConstraints=CA:false'];
  return {
    authority: authority.cert,
    stranger: make('stranger').cert,
    server: make('server', ...signed, '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'),
    holder: make('holder', ...signed),
    remove: () => rm(dir, { recursive: true, force: true }),
  };
}
