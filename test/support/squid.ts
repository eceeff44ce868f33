// A real squid on loopback. It alone knows the names below, so whatever reaches them has gone through it.
import { execFileSync } from 'node:child_process';
import { globSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, serverFolder, serverUser, startServer } from './server-process.ts';

const proxyPassword = 'hunter#2@';

/** It asks for a login, except for open.test. It refuses denied.test. On a second port, it intercepts TLS. */
export async function startSquid() {
  const [dir, port, inspectingPort] = [serverFolder(), await freePort(), await freePort()];
  const hosts = ['grid.test', 'open.test', 'denied.test'];
  const openssl = (...args: string[]) => execFileSync('openssl', args, { ...serverUser, cwd: dir, stdio: 'pipe' });
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=office';
  const names = `subjectAltName=${hosts.map((host) => `DNS:${host}`).join(',')}`;
  openssl(...request.split(' '), '-addext', names, '-out', 'office.crt', '-keyout', 'office.key');
  writeFileSync(join(dir, 'hosts'), `127.0.0.1 ${hosts.join(' ')}\n`);
  writeFileSync(join(dir, 'users'), `ann:${openssl('passwd', '-apr1', proxyPassword).toString()}`);
  writeFileSync(
    join(dir, 'squid.conf'),
    `http_port 127.0.0.1:${port}
     http_port 127.0.0.1:${inspectingPort} ssl-bump generate-host-certificates=off tls-cert=${dir}/office.crt tls-key=${dir}/office.key
     hosts_file ${dir}/hosts
     dns_nameservers 127.0.0.1
     udp_incoming_address 127.0.0.1
     visible_hostname localhost
     auth_param basic program /usr/lib/squid/basic_ncsa_auth ${dir}/users
     acl known dstdomain -n ${hosts.join(' ')}
     acl open dstdomain -n open.test
     acl denied dstdomain -n denied.test
     acl users proxy_auth REQUIRED
     http_access deny !known
     http_access deny denied
     http_access allow open
     http_access allow users
     ssl_bump client-first all
     sslproxy_session_cache_size 0
     pinger_enable off
     pid_filename none
     access_log none
     cache_log /dev/null
     cache_mem 0\n`,
  );
  const service = `idlegrid${port}`;
  const stop = await startServer(
    ['squid', '-N', '-d1', '-n', service, '-f', join(dir, 'squid.conf')],
    dir,
    /Accepting SSL bumped/,
  );
  return {
    address: `127.0.0.1:${port}`,
    url: `http://ann:${proxyPassword}@127.0.0.1:${port}`,
    inspecting: `127.0.0.1:${inspectingPort}`,
    /** For all its names, and its own authority. */
    certificateFile: join(dir, 'office.crt'),
    certificate: { cert: readFileSync(join(dir, 'office.crt')), key: readFileSync(join(dir, 'office.key')) },
    async stop() {
      await stop('SIGKILL');
      for (const path of [dir, ...globSync(`/dev/shm/${service}-*`)]) rmSync(path, { recursive: true });
    },
  };
}
