// Cuts each video into stills, and makes a thumbnail of each still. The stills never come back to this machine.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { chain, command, eachFile, Grid, map } from 'idlegrid';

if (!existsSync('videos')) {
  mkdirSync('videos');
  execFileSync('ffmpeg', ['-v', 'error', '-f', 'lavfi', '-i', 'testsrc=duration=3:rate=5', 'videos/test card.avi']);
}

const stills = command('ffmpeg', '-v', 'error', '-i', '{in}', '-vf', 'fps=1', '{out}/%03d.png');
const thumbnail = command('convert', '{in}', '-resize', '80x', '{out}');

const grid = await Grid.local();
const job = await grid.submit(
  chain(
    map(stills, eachFile('videos')).with({ output: '{stem}/' }),
    map(thumbnail).with({ output: 'thumbnails/{dir}/{stem}.jpg' }),
  ),
);
const { results } = await job.save();
console.log(`Made ${results} thumbnails.`);
await grid.close();
