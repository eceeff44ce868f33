import { expect } from 'vitest';
import { startGrid } from '../support/grid.ts';
import { testNeeding } from '../support/needs.ts';

testNeeding(['bwrap'], 'a job goes to the PC that meets its needs, or says which is not met', async () => {
  const grid = await startGrid();
  await grid.startAgent({ name: 'pc', slots: 2 });
  const one = ['--range', '1..1'];
  const [met, mistyped, waiting] = await Promise.all([
    grid.run([
      'run',
      ...one,
      '-o',
      '-',
      '--os',
      'linux',
      '--cores',
      '2',
      '--disk',
      '9MB',
      '--needs',
      'sh',
      '--',
      'nproc',
    ]),
    grid.run(['run', ...one, '-o', '-', '--', 'convret']),
    grid.submit([...one, '--needs', 'sh', '--needs', 'no-such-tool', '--cores', '2', '--', 'echo']),
  ]);
  expect(met).toMatchObject({ status: 0, stdout: '{"record":1,"output":"2"}\n' });
  expect(mistyped).toMatchObject({ status: 1, stderr: expect.stringContaining('No PC has the program "convret"') });
  await expect.poll(async () => (await grid.job(waiting)).reason).toMatch(/None of its PCs has .* "no-such-tool"/);

  const [job, agents] = await Promise.all([grid.run(['job', waiting]), grid.run(['agents'])]);
  expect(job.stdout).toMatch(/^Needs +2 cores, sh, no-such-tool$/m);
  expect(agents.stdout).toMatch(/Linux, 2 cores, [\d.]+GB memory, [\d.]+[GT]B disk +echo,nproc,sh /);
});
