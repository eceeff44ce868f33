export * from './clock.ts';
export * from './columns-by-case.ts';
export * from './errors.ts';
export * from './garbage.ts';
export * from './ids.ts';
export * from './json.ts';
export * from './outline.ts';
export * from './units.ts';
