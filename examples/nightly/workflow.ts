// On the coordinator:  idlegrid serve --data ./grid --open-folder /srv/drop
// With a link from:    idlegrid token create --role submit --team default
// Once, from anywhere: DROP=/srv/drop idlegrid schedule add nightly workflow.ts --cron "0 2 * * *" --retain 30d
// In the morning:      idlegrid schedule list, and idlegrid results ID
import { call, chain, map, serverFile } from 'idlegrid/task';
import clean from '../addresses/clean.ts';

// A workflow's tasks are the functions that its module exports.
export { clean };

export async function countByDistrict(customers: AsyncIterable<{ postcode: string }>): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for await (const { postcode } of customers) {
    const [district] = postcode.split(' ') as [string];
    counts[district] = (counts[district] ?? 0) + 1;
  }
  return counts;
}

// The file is read anew at each firing. Without maxRejects, one rejected row would stop the count.
const customers = map(clean, serverFile(`${process.env.DROP}/customers.csv`)).with({ maxRejects: 10 });

export default chain(customers, call(countByDistrict));
