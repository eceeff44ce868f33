import { expect, onTestFinished, test, vi } from 'vitest';
import { enrolCommand } from './enrol.ts';

test.for([
  ['socks5://proxy:1080', /IDLEGRID_PROXY.*SOCKS and PAC files do not work/],
  ['http://wpad/proxy.pac', /IDLEGRID_PROXY.*SOCKS and PAC files do not work/],
  ["http://ann:it's@proxy:3128", /%27/],
])('enrolling refuses the proxy %s, which the service could not use', async ([proxy, complaint]) => {
  vi.stubEnv('IDLEGRID_PROXY', proxy);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(enrolCommand.run([])).rejects.toThrow(complaint);
});
