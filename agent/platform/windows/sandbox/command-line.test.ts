import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { wideList } from '@idlegrid/windows/types';
import { commandLine, environmentBlock, shellLine } from './command-line.ts';

/** The C runtime's rules, from Microsoft's "Parsing C command-line arguments". */
function split(line) {
  const words = [];
  let word;
  let quoted = false;
  for (const [token, slashes] of line.matchAll(/(\\*)"|[^]/g)) {
    if (slashes === undefined && !quoted && /[ \t]/.test(token)) {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else if (slashes === undefined) word = (word ?? '') + token;
    else {
      word = (word ?? '') + '\\'.repeat(slashes.length >> 1) + (slashes.length % 2 ? '"' : '');
      if (slashes.length % 2 === 0) quoted = !quoted;
    }
  }
  return word === undefined ? words : [...words, word];
}

test('any words come back the same', async () => {
  const word = fc.string({ unit: fc.constantFrom('\\', '"', ' ', '\t', '\n', 'a', 'é') });
  await fc.assert(
    fc.property(fc.array(word), (words) => {
      expect(split(commandLine(words))).toEqual(words);
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(commandLine(['C:\\a b\\', 'say "x"', '', 'C:\\plain\\'])).toBe('"C:\\a b\\\\" "say \\"x\\"" "" C:\\plain\\');
});

test('a command reaches the shell as typed, or is refused with the reason', () => {
  expect(shellLine('C:\\cmd.exe', '"my tool" a & b')).toBe('"C:\\cmd.exe" /d /s /c ""my tool" a & b"');
  expect(() => shellLine('cmd', 'a\nb')).toThrow('first line');
  expect(() => shellLine('cmd', 'a\0b')).toThrow('NUL');
  expect(() => shellLine('cmd', 'a'.repeat(8191))).toThrow('8191 characters');
});

test('the environment is in order whatever the case, and a later name replaces an earlier', () => {
  const block = environmentBlock({ windir: 'w', PATH: 'old', Gone: undefined }, { Path: 'new=1', a_b: '', AZ: 'é' });
  expect(wideList(block).toString('utf16le')).toBe('AZ=é\0a_b=\0Path=new=1\0windir=w\0\0');
});

test.each([{ '': 'x' }, { 'A=B': 'x' }, { A: 'x\0B=y' }])('%j cannot slip into the environment', (env) => {
  expect(() => environmentBlock(env)).toThrow('cannot be a variable');
});
