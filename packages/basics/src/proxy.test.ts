import { expect, test } from 'vitest';
import { parseProxy, proxyFor } from './proxy.ts';

test.for([
  ['proxy:3128', 'http://proxy:3128', undefined],
  ['HTTP://proxy:3128/', 'http://proxy:3128', undefined],
  ['https://[fd00::1]:3129', 'https://[fd00::1]:3129', undefined],
  ['http://ann:p%40ss%C3%A9@proxy:3128', 'http://proxy:3128', 'ann:p@ssé'],
  ['http://CORP\\ann:12#/?@100%@proxy:3128', 'http://proxy:3128', 'CORP\\ann:12#/?@100%'],
  ['ann@proxy:3128', 'http://proxy:3128', 'ann:'],
])('the proxy %s is read', ([text, origin, login]) => {
  const proxy = parseProxy(text!);
  expect([proxy.url.origin, proxy.login]).toEqual([origin, login]);
});

test.for(['socks5://ann:hunter2@proxy:1080', 'http://wpad/proxy.pac', 'http://ann:hunter2', 'http://'])(
  '%s is refused, and not repeated',
  (text) => expect(() => parseProxy(text)).toThrow(/^(?!.*hunter2).*HTTPS_PROXY.*must be written as/),
);

test.for([
  ['', 'grid.example.com', false],
  ['', 'localhost', true],
  ['', '127.0.0.2', true],
  ['', '::1', true],
  ['*', 'grid', true],
  ['a, Example.com', 'GRID.example.com.', true],
  ['.example.com', 'example.com', true],
  ['a;*.example.com', 'grid.example.com', true],
  ['example.com', 'notexample.com', false],
  ['grid:7443', 'grid', true],
  ['grid:443', 'grid', false],
  ['10.0.0.0/8', '10.2.3.4', true],
  ['10.0.0.0/8,10.0.0.0/99,2.3.4', '11.2.3.4', false],
  ['fd00::/8', 'fd00::5', true],
  ['[fd00::5]:7443', 'fd00:0::5', true],
] as const)('with NO_PROXY=%s, %s is reached directly: %s', ([NO_PROXY, host, isDirect]) => {
  expect(proxyFor({ host, port: 7443 }, { HTTPS_PROXY: 'proxy:3128', NO_PROXY }) === undefined).toBe(isDirect);
});

test('the lower-case names come first, and an empty one counts for nothing', () => {
  const to = { host: 'grid', port: 7443 };
  expect(proxyFor(to, { https_proxy: 'a:1', HTTPS_PROXY: 'b:1', no_proxy: 'x', NO_PROXY: '*' })?.url.host).toBe('a:1');
  expect(proxyFor(to, { https_proxy: '', HTTPS_PROXY: 'b:1' })?.url.host).toBe('b:1');
  expect(proxyFor(to, { HTTPS_PROXY: ' ' })).toBeUndefined();
});
