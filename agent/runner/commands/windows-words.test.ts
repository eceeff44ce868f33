import { expect, test } from 'vitest';
import { batchArguments, findProgram } from './windows-words.ts';

test.each([
  ['tool', 'C:/a/tool.cmd'],
  ['TOOL.exe', 'C:/b c/TOOL.exe'],
  ['python3.13', 'C:/b c/python3.13.exe'],
  ['convert', 'C:/b c/convert.exe'],
  ['./input', 'C:/work/input.exe'],
  ['C:\\a\\tool', 'C:/a/tool.cmd'],
  ['input', undefined],
  ['script', undefined],
])('%s is %s', (program, path) => {
  const env = { PATH: '.;C:\\Windows\\System32;C:\\a;;"C:\\b c"', PATHEXT: '.EXE;.JS;.CMD', SystemRoot: 'C:\\WINDOWS' };
  const files = [
    'a/tool.cmd',
    'a/script.js',
    'b c/tool.exe',
    'b c/python3.13.exe',
    'b c/convert.exe',
    'windows/system32/convert.exe',
    'work/input.exe',
  ];
  const exists = (each) => files.includes(each.slice(3).toLowerCase().replaceAll('\\', '/'));
  expect(findProgram(program, 'C:\\work', env, exists)?.replaceAll('\\', '/')).toBe(path);
});

test('a batch file gets each value as one argument, or not at all', () => {
  expect(batchArguments('C:\\go.cmd', ['-x', '', 'a&b', 'a,b=c', '%PATH%', 'dir\\']).at(-1)).toBe(
    String.raw`""C:\go.cmd" -x "" "a&b" "a,b=c" "%%cd:~,%PATH%%cd:~,%" "dir\\""`,
  );
  for (const value of ['"&calc', 'a\nb', 'x'.repeat(9000)])
    expect(() => batchArguments('go.cmd', [value])).toThrow('.bat');
});
