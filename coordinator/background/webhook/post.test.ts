import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { post } from './post.ts';

test.for([
  ['p%40ss', 'p@ss'],
  ['100%sure', '100%sure'],
])("the URL's password %s is sent as %s", async ([written, sent]) => {
  const heard = [];
  const server = createServer((request, response) => {
    heard.push(request.headers.authorization);
    response.end();
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = new URL(`http://bot:${written}@127.0.0.1:${server.address().port}/hook`);
  await post(url, '{}', new AbortController().signal, (problem) => expect.fail(problem));
  expect(heard).toEqual([`Basic ${btoa(`bot:${sent}`)}`]);
});
