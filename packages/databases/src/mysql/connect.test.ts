import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { makeCertificates } from '../../../../test/support/certificates.ts';
import { type Mariadb, mariadbPrograms, startMariadb } from '../../../../test/support/mariadb.ts';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { freePort } from '../../../../test/support/server-process.ts';
import { remedyFor } from '../errors.ts';
import { connectMysql, disconnect } from './connect.ts';
import { readSettings } from './settings.ts';

const [untrusted, misnamed] = [/ssl-ca=FILE/, /Connect by a name/];

describeNeeding([...mariadbPrograms, 'openssl'], 'a MySQL URL', () => {
  let files: ReturnType<typeof makeCertificates>;
  let server: Mariadb;
  let port: number;

  // The certificate is from a private authority, and does not name 127.0.0.2.
  beforeAll(async () => {
    [files, port] = [makeCertificates(), await freePort()];
    server = await startMariadb([
      `--port=${port}`,
      '--bind-address=127.0.0.1,127.0.0.2',
      `--ssl-ca=${files.authority}`,
      `--ssl-cert=${files.server.cert}`,
      `--ssl-key=${files.server.key}`,
    ]);
    const url = await server.freshDatabase();
    await server.sql(url, "CREATE USER anyone IDENTIFIED BY 'x'");
    await server.sql(url, "CREATE USER holder IDENTIFIED BY 'x' REQUIRE X509");
  });
  afterAll(() => Promise.all([server?.remove(), files?.remove()]));

  async function outcomeOf(query: string, host = '127.0.0.1') {
    const names: Record<string, string> = {
      AUTHORITY: files.authority,
      STRANGER: files.stranger,
      CERTIFICATE: files.holder.cert,
      KEY: files.holder.key,
      PEM: encodeURIComponent(JSON.stringify(readFileSync(files.authority, 'utf8'))),
    };
    const url = `mysql://anyone:x@${host}:${port}/?${query.replace(/\b[A-Z]+\b/g, (name) => names[name] ?? name)}`;
    try {
      const connection = await connectMysql(readSettings(url, {}), { connectTimeout: 60_000 });
      const [rows] = await connection.promise().query("SHOW STATUS LIKE 'Ssl_version'");
      disconnect(connection);
      return (rows as { Value: string }[])[0]!.Value || 'clear';
    } catch (error) {
      return `fails: ${(error as Error).message}. ${remedyFor(error)}`;
    }
  }

  test.each([
    ['', /^TLS/],
    ['ssl-mode=DISABLED', /^clear/],
    ['useSSL=false&verifyServerCertificate=false', /^clear/],
    ['ssl-mode=REQUIRED', /^TLS/],
    ['useSSL=true&requireSSL=true', /^TLS/],
    ['tls=skip-verify', /^TLS/],
    ['sslaccept=accept_invalid_certs', /^TLS/],
    ['ssl={"rejectUnauthorized":false}', /^TLS/],
    ['tls-versions=[TLSv1.2]', /^TLSv1.2/],
    ['tls-version=TLSv1.1', /TLS versions/],
    ['ssl-ca=STRANGER', untrusted],
    ['ssl-mode=PREFERRED&ssl_ca=STRANGER', untrusted],
    ['sslcert=STRANGER', untrusted],
    ['sslMode=VERIFY_CA', untrusted],
    ['verifyServerCertificate=true', untrusted],
    ['ssl_verify_cert=True', untrusted],
    ['ssl_verify_identity=true', untrusted],
    ['sslaccept=strict', untrusted],
    ['tls=true', untrusted],
    ['ssl=true', untrusted],
    ['ssl={"verifyIdentity":true}', untrusted],
    ['user=holder', /needs TLS or a certificate/],
    ['user=holder&ssl-cert=CERTIFICATE&ssl-key=KEY', /^TLS/],
    ['user=holder&sslcert=CERTIFICATE&sslkey=KEY', /^TLS/],
    ['user=holder&ssl-cert=CERTIFICATE&ssl-key=STRANGER', /Cannot use the database's TLS files/],
  ])('with ?%s gives %s', async (query, outcome) => expect(await outcomeOf(query)).toMatch(outcome));

  test.each([
    ['ssl-ca=AUTHORITY', /^TLS/],
    ['ssl-mode=VERIFY_CA&ssl-ca=AUTHORITY', /^TLS/],
    ['ssl-mode=VERIFY_IDENTITY&ssl-ca=AUTHORITY', misnamed],
    ['ssl_ca=AUTHORITY&ssl_verify_identity=true', misnamed],
    ['sslcert=AUTHORITY&sslaccept=strict', misnamed],
    ['sslMode=verify-full&serverSslCert=AUTHORITY', misnamed],
    ['ssl={"verifyIdentity":true,"ca":PEM}', misnamed],
  ])("with ?%s reaches the certificate's address, and at another gives %s", async (query, outcome) => {
    expect(await outcomeOf(query)).toMatch(/^TLS/);
    expect(await outcomeOf(query, '127.0.0.2')).toMatch(outcome);
  });
});
