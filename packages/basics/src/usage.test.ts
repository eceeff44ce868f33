import { Command } from 'commander';
import { expect, test } from 'vitest';
import { refuseRepeatedOptions, RepeatableOption } from './usage.ts';

function parse(line: string) {
  const program = new Command().exitOverride().configureOutput({ writeErr() {} });
  const add = program
    .command('schedule')
    .command('add')
    .option('-i, --input <file>', '', 'a default')
    .option('--json')
    .addOption(new RepeatableOption('--file <path>', '').argParser((path, earlier = []) => [...earlier, path]));
  refuseRepeatedOptions(program).parse(`schedule add ${line}`.split(' '), { from: 'user' });
  return add.opts();
}

test.each(['-i a -i b', '-ia --input=b', '--input a --json -i a'])('%s is refused, without its values', (line) => {
  expect(() => parse(line)).toThrow(/^error: --input takes one value, and is given twice\. Leave one out\.$/);
});

test('a switch and an option that gathers its values may be repeated', () => {
  expect(parse('-i a --json --json --file x --file y')).toEqual({ input: 'a', json: true, file: ['x', 'y'] });
});
