// Real programs must give in the sandbox what they give outside it.
import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { describeNeeding } from '../../../../test/support/needs.ts';
import { tempDir } from '../../../../test/support/temp-dir.ts';
import { openSandbox } from './index.ts';

const MB = 2 ** 20;

async function inside(command) {
  const runtime = { executable: process.execPath, files: [], args: () => [] };
  const sandbox = await openSandbox(tempDir(), runtime, console.warn, { dedicated: true });
  onTestFinished(() => sandbox.close());
  const room = { memoryBytes: 1024 * MB, scratchBytes: 64 * MB, diskBytes: 64 * MB };
  const tree = await sandbox.start({ level: 'full', start: { command }, files: [], env: {}, network: false, ...room });
  tree.stdin.end();
  const [stdout, stderr, { status }] = await Promise.all([text(tree.stdout), text(tree.stderr), tree.ended]);
  return { stdout, stderr, status };
}

async function expectSameAsOutside(command) {
  const cwd = tempDir();
  const env = { PATH: '/usr/local/bin:/usr/bin:/bin', HOME: cwd, LANG: 'C.UTF-8' };
  const running = promisify(execFile)('sh', ['-c', command], { cwd, env });
  running.child.stdin.end();
  const [{ stdout, stderr }, confined] = await Promise.all([running, inside(command)]);
  expect(stdout).not.toBe('');
  expect(confined).toEqual({ stdout, stderr, status: 0 });
}

const label = 'convert -size 300x60 xc:white -pointsize 40 -annotate +10+45 Hello';
/** Its font is not embedded, so the reader must find one on the PC. */
const pdf = `cat >a.pdf <<end
%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 99 40]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Verdana>>>>>>>> endobj
4 0 obj <</Length 33>> stream
BT /F 20 Tf 9 9 Td (Hello) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
end
`;

describeNeeding(['bwrap', 'convert', 'pdftoppm', 'ffmpeg'], 'programs in the sandbox', () => {
  test.each([
    ['ImageMagick', `${label} gray:- | cksum; convert -list policy`],
    ['poppler', `${pdf} pdftotext -q a.pdf -; pdffonts -subst a.pdf 2>&-; pdftoppm -q a.pdf | cksum`],
    ['ffmpeg', 'ffmpeg -v error -f lavfi -i color=s=99x40,drawtext=text=Hello:fontcolor=white -frames 1 -f md5 -'],
    ['Perl', `perl -MFile::Temp=tempfile -e 'tempfile(); print -w $ENV{HOME}'`],
  ])('%s works as it does outside', (_, command) => expectSameAsOutside(command));

  // These are too large to install for every run, so each is tried where it is found and this variable is set.
  const isWanted = (program) => process.env.IDLEGRID_TEST_PROGRAMS && spawnSync('which', [program]).status === 0;
  for (const [program, command] of Object.entries({
    gs: `${pdf} gs -q -sDEVICE=pgmraw -o - a.pdf | cksum; echo showpage | ps2pdf - - | pdfinfo - | grep 'Page size'`,
    tesseract: `${label} a.png; tesseract a.png -`,
    povray: `echo '#include "colors.inc" background{Red}' >a.pov; povray -D +W8 +H8 +FT a.pov 2>log; cksum <a.tga`,
    Rscript: `Rscript -e 'png("a.png"); plot(1); dev.off(); .libPaths(); getOption("papersize")'; cksum <a.png`,
    python3: `python3 -c 'import mimetypes as m, platform as p; print(m.guess_type("a.odt"), p.freedesktop_os_release())'`,
    java: `echo 'class A { public static void main(String[] a) { System.out.println(java.util.UUID.randomUUID().version()); } }' >A.java; java A.java`,
    soffice: `echo Hello >a.txt; soffice --headless --convert-to pdf a.txt >log; pdftoppm -r 20 a.pdf | cksum`,
    pdflatex: String.raw`pdflatex '\documentclass{article}\begin{document}Hello\end{document}' >log; pdftoppm -r 20 article.pdf | cksum`,
    dot: `echo 'digraph { Hello }' | dot -Tpng | cksum`,
    paperconf: 'paperconf',
  })) {
    test.runIf(isWanted(program))(`${program} works as it does outside`, () => expectSameAsOutside(command));
  }

  test("nothing about the PC's users, network or keys shows", async () => {
    const places = ['shadow', 'hostname', 'machine-id', 'resolv.conf', 'ssh', 'ssl/private', 'apt', 'environment'];
    const paths = [...places.map((name) => `/etc/${name}`), '/var/log', '/var/lib/dpkg', '/home', '/root', '/run'];
    expect(paths.filter((path) => existsSync(path)).length).toBeGreaterThan(5);
    const blanked = 'cat /etc/R/*.site /etc/java-*/net.properties /etc/java-*/management/jmxremote.*';
    expect((await inside(`ls -d ${paths.join(' ')}; ${blanked}`)).stdout).toBe('');
  });
});
