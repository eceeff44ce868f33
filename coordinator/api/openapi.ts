import { api, release, type Route } from '@idlegrid/protocol';
import * as z from 'zod';

/** An OpenAPI 3.1 description, made from the same table that validates requests. */
export function describeApi(): { openapi: string } & Record<string, unknown> {
  const paths: Record<string, Record<string, object>> = {};
  const schemas: Record<string, unknown> = {};

  /** Each schema becomes a component, so that the references inside it can point there. */
  const content = (
    name: string,
    schema: NonNullable<Route['body']>,
    io: 'input' | 'output',
    mediaType?: string,
  ): object => {
    if (schema === 'bytes') return { [mediaType ?? 'application/octet-stream']: {} };
    const text = JSON.stringify(z.toJSONSchema(schema, { io, reused: 'ref' }));
    schemas[name] = JSON.parse(text.replaceAll('"$ref":"#', `"$ref":"#/components/schemas/${name}`));
    return { 'application/json': { schema: { $ref: `#/components/schemas/${name}` } } };
  };
  const refusal = {
    description: 'A refusal, with its cause and remedy',
    content: content('refusal', z.object({ error: z.string() }), 'output'),
  };

  for (const [operationId, { method, path, summary, callers, params, body, reply, mediaType }] of Object.entries<Route>(
    api,
  )) {
    const { properties = {}, required = [] } = params ? z.toJSONSchema(params) : {};
    (paths[path.replace(/:(\w+)/g, '{$1}')] ??= {})[method.toLowerCase()] = {
      operationId,
      summary,
      description: `Callers: ${callers.join(', ')}.`,
      security: callers.includes('anyone') ? [] : undefined,
      parameters: Object.entries(properties).map(([name, schema]) => ({
        name,
        in: path.includes(`:${name}`) ? 'path' : 'query',
        required: required.includes(name),
        schema,
      })),
      requestBody: body && { required: true, content: content(`${operationId}Request`, body, 'input') },
      responses: {
        ...(reply
          ? { 200: { description: 'Done', content: content(`${operationId}Reply`, reply, 'output', mediaType) } }
          : { 204: { description: 'Done' } }),
        default: refusal,
      },
    };
  }
  const token = { type: 'http', scheme: 'bearer', description: 'The last part of a link' };
  return {
    openapi: '3.1.0',
    info: { title: 'Idlegrid', version: release },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token } },
  };
}
