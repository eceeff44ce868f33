import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { seeded } from '../../../test/support/seeded.ts';
import { GridError } from '@idlegrid/basics/errors';
import { formatAddress, formatLink, parseLink } from './link.ts';

const secret = fc.uint8Array({ minLength: 32, maxLength: 32 }).map((bytes) => Buffer.from(bytes).toString('base64url'));
const address = fc
  .record({ host: fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6()), port: fc.nat(65_535) })
  .map(formatAddress);
const links = fc.record({ addresses: fc.array(address, { minLength: 1, maxLength: 3 }), pin: secret, token: secret });

test('a link reads back, also with the white space of a copy around it', async () => {
  const property = fc.property(links, fc.constantFrom('', ' ', '\r\n', '\uFEFF'), (link, space) => {
    expect(parseLink(space + formatLink(link) + space)).toEqual(link);
  });
  await fc.assert(property, seeded(1, 300));
});

test('a damaged link is read or refused, and the refusal never repeats its token', async () => {
  const property = fc.property(
    links,
    fc.nat(),
    fc.nat(5),
    fc.string({ unit: 'binary', maxLength: 3 }),
    (link, place, cut, put) => {
      const text = formatLink(link);
      const at = place % text.length;
      try {
        expect(parseLink(text.slice(0, at) + put + text.slice(at + cut)).token).toHaveLength(43);
      } catch (error) {
        expect(error).toBeInstanceOf(GridError);
        expect((error as Error).message).not.toContain(link.token.slice(8, 30));
      }
    },
  );
  await fc.assert(property, seeded(2, 1000));
});
