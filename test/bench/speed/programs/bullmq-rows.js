// bullmq-rows.js INPUT OUTPUT ROWS_PER_JOB: a file through BullMQ, with its results in order.
import { createReadStream, createWriteStream } from 'node:fs';
import Papa from 'papaparse';
import { openQueue } from './bullmq-client.js';

const [input, output, rowsPerJob] = process.argv.slice(2);
const queue = await openQueue('rows');
const out = createWriteStream(output);
let [rows, written, header] = [[], Promise.resolve(), true];

function submit(batch) {
  const submitted = queue.run([batch], { removeOnComplete: true });
  written = written.then(async () => {
    const [results] = await submitted;
    out.write(`${Papa.unparse(await results, { header, newline: '\n' })}\n`);
    header = false;
  });
}

await new Promise((complete) =>
  Papa.parse(createReadStream(input, 'utf8'), {
    header: true,
    skipEmptyLines: true,
    complete,
    chunk({ data }) {
      rows = rows.concat(data);
      while (rows.length >= Number(rowsPerJob)) submit(rows.splice(0, Number(rowsPerJob)));
    },
  }),
);
if (rows.length > 0) submit(rows);
await written;
await queue.trim();
await queue.close();
