import { expect, test } from 'vitest';
import { readSettings as readMysql } from './mysql/settings.ts';
import { readSettings as readPostgres } from './postgres/settings.ts';
import { redactUrl } from './url.ts';

const noFiles = { HOME: import.meta.dirname };
const read = (url: string, env = {}) =>
  (url.startsWith('mysql') ? readMysql : readPostgres)(url, { ...noFiles, ...env });

test.each([
  ['postgres://me:secret@db.example:5432/crm?sslmode=require', 'postgres://db.example:5432/crm'],
  ['postgres://me:se@cret@[::1]/crm', 'postgres://[::1]/crm'],
  ['postgres://me:secret@a:1,b:2/crm', 'postgres://a:1,b:2/crm'],
  ['postgres:///crm?password=secret', 'postgres:///crm'],
  ['postgresql://db/crm?user=me@office&password=se@cret', 'postgresql://db/crm'],
  ['postgres://me:12?se=cret@db/crm', 'postgres://…'],
  ['mysql://me:12/secret@db.example/crm', 'mysql://…'],
  ['mysql://me:secret', 'mysql://…'],
  ['sqlite:data.db', 'sqlite:data.db'],
])('%s is shown as %s', (url, shown) => {
  expect(redactUrl(url)).toBe(shown);
  expect(redactUrl(shown)).toBe(shown);
});

test.each([
  ['postgres://db/crm?sslmod=secret', /parameter sslmod\. Idlegrid does not support/],
  ['postgres://db/crm?sslmode=secret', /parameter sslmode\. Give it one of/],
  ['postgres://db/crm?sslmode=require&sslmode=disable', /sslmode twice/],
  ['postgres://db/crm?ssl=true&sslmode=prefer', /Another parameter asks for TLS/],
  ['postgres://db/crm?gssencmode=require', /gssencmode/],
  ['postgres://db/crm?service=secret', /parameter service/],
  ['postgres://db/crm?sslrootcert=secret', /sslrootcert.*ENOENT/],
  [`postgres://db/crm?sslrootcert=${encodeURIComponent(import.meta.filename.replace('url.test', 'url'))}`, /PEM/],
  ['postgres://db/crm?sslrootcert=system&sslmode=require', /verify-full/],
  ['postgres://db/crm?sslnegotiation=direct', /sslmode=require/],
  ['postgres://db/crm?password=very&secret=1', /parameter after the password/],
  ['postgres://db/crm?password=very&secret', /& as %26/],
  ['postgres://me:secret%ff@db/crm', /cannot be read/],
  ['postgres://db/crm?user=me%00options%00secret', /cannot be read/],
  ['postgres://a,b,c/crm?port=1,2', /one for each host/],
  ['postgres://db:99999/crm', /65535/],
  ['postgres://%2Frun/crm?sslmode=require', /none on a Unix socket/],
  ['mysql://db/crm?trustCertificateKeyStoreUrl=secret', /parameter trustCertificateKeyStoreUrl/],
  ['mysql://db/crm?constructor=secret', /parameter constructor/],
  ['mysql://db/crm?ssl=Amazon%20RDS', /parameter ssl\./],
  ['mysql://db/crm?ssl={passphrase:secret}', /not JSON/],
  ['mysql://db/crm?ssl={"verifyidentity":true}', /option verifyidentity/],
  ['mysql://db/crm?useSSL=false&requireSSL=true', /both asks for TLS and turns it off/],
  ['mysql://db/crm?ssl-mode=REQUIRED&sslMode=DISABLED', /twice/],
  ['mysql://db/crm?charset=latin1', /charset.*utf8mb4/],
  ['mysql://db/crm?tls-version=TLSv1.4', /tls-version/],
  ['mysql://a,b/crm', /one host/],
])('%s is refused, and no value is repeated', (url, message) => {
  expect(() => read(url)).toThrow(message);
  expect(() => read(url)).not.toThrow(/secret/);
});

test("libpq's variables fill in what the URL lacks, and one that cannot be followed is refused", () => {
  const env = { PGHOST: 'a,b', PGPORT: '7', PGUSER: 'other', PGDATABASE: 'crm', PGSSLMODE: 'disable' };
  expect(read('postgres://me@', env)).toMatchObject({
    servers: ['a', 'b'].map((host) => ({ host, port: 7, tries: [false] })),
    user: 'me',
    database: 'crm',
  });
  expect(read('postgres://db?ssl=true', env)).toMatchObject({ servers: [{ tries: [{}] }] });
  expect(() => read('postgres://db', { PGREQUIREAUTH: 'md5' })).toThrow(/variable PGREQUIREAUTH/);
});

test("MySQL's password comes from the URL, or else from MYSQL_PWD", () => {
  const passwordOf = (url: string) => readMysql(url, { MYSQL_PWD: 'outside' }).driver.password;
  expect(['mysql://me:a%2Fb+:c@db', 'mysql://me@db?password=d', 'mysql://me@db'].map(passwordOf)).toEqual([
    'a/b+:c',
    'd',
    'outside',
  ]);
});
