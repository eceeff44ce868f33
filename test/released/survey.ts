// What a grid says of all in it that stays as it is. The release answered this, and today's code must answer alike.
import type { Grid } from '@idlegrid/sdk';

function pick<Value extends object>(value: Value, ...names: (keyof Value)[]) {
  return Object.fromEntries(names.map((name) => [name, value[name]]));
}

function byName<Value extends { name: string }>(values: Value[], ...names: (keyof Value)[]) {
  return Object.fromEntries(values.map((value) => [value.name, pick(value, ...names)]));
}

async function surveyJob(client: Grid, id: string) {
  const job = client.job(id);
  const status = await job.status();
  const counts = ['done', 'total', 'results', 'skipped', 'rejected'] as const;
  const isDone = status.state === 'done';
  return {
    ...pick(status, 'name', 'kind', 'state', 'options', 'submitter', 'createdAt', 'endedAt', 'verification', ...counts),
    error: status.error?.message ?? null,
    descendants: status.descendants.map((each) => pick(each, 'id', 'parent', 'kind', 'state', ...counts)),
    result: isDone ? await job.result() : null,
    results: isDone && status.kind === 'map' ? await Array.fromAsync(job.results()) : null,
    rejections: status.kind === 'map' ? await Array.fromAsync(job.rejections()) : null,
    logs: (await job.logs()).map((entry) => pick(entry, 'at', 'agent', 'text')),
    contributions: (await client.request('listContributions', { id })).sort((a, b) => a.agent.localeCompare(b.agent)),
  };
}

export async function survey(client: Grid, endedJobs: Record<string, string>) {
  const jobs = Object.entries(endedJobs).map(async ([name, id]) => [name, await surveyJob(client, id)]);
  const policies = (await client.request('listPolicies', {})).filter(({ version }) => version > 0);
  return {
    jobs: Object.fromEntries(await Promise.all(jobs)),
    policies: await Promise.all(policies.map(({ version }) => client.request('getPolicy', { version }))),
    schedules: byName(await client.schedules(), 'cron', 'timezone', 'overlap', 'catchUp'),
    tokens: (await client.request('listTokens', {})).map((token) =>
      pick(token, 'id', 'name', 'role', 'pools', 'many', 'createdAt', 'expiresAt'),
    ),
    agents: byName(await client.request('listAgents', {}), 'pools', 'standing'),
    audit: await client.request('listAudit', { limit: 1000 }),
  };
}
