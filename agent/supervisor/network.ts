import { configuredProxy, exemptHosts } from '@idlegrid/basics/proxy';

/**
 * The environment by which a task with the network trusts this PC's certificate authorities and finds its proxy.
 * The proxy's login is left out, because any job's author could read it.
 */
export function networkVariables(): Record<string, string> {
  const trust = { NODE_USE_SYSTEM_CA: '1' };
  const proxy = configuredProxy()?.url.origin;
  if (!proxy) return trust;
  const exempt = exemptHosts().join(',');
  const variables = { ...trust, NODE_USE_ENV_PROXY: '1', HTTPS_PROXY: proxy, NO_PROXY: exempt };
  // Some programs read only the lower-case names. Windows does not tell the two apart.
  return process.platform === 'win32' ? variables : { ...variables, https_proxy: proxy, no_proxy: exempt };
}
