// Turns workflows into what the coordinator takes: plans, their tasks, and what must be uploaded for them.
import { access, constants } from 'node:fs/promises';
import { basename } from 'node:path';
import { formatCount, GridError, newId } from '@idlegrid/basics';
import { checkedZone, ownLocale, ownZone } from '@idlegrid/basics/time-zones';
import { Turns, type Reading } from '@idlegrid/endpoint';
import { limits, ReadOptions, TaskFile, type Input, type Plan, type Task } from '@idlegrid/protocol';
import { checkReadOptions, readFile, readValues } from '@idlegrid/records';
import type { Blob } from './blobs.ts';
import { cannotRead } from '@idlegrid/records/file-errors';
import { originOf, type Origin } from './loaded-tasks.ts';
import { pathOf } from './paths.ts';
import { findFiles } from './task-files.ts';
import { inputWithoutUpload, isWorkflow, type Program, type Source, type Surroundings } from './workflow.ts';

export interface Upload {
  /** The ids of the map, and of the root that it is in. */
  id: string;
  root: string;
  reading: Reading;
}

export interface Prepared {
  tasks: Task[];
  plans: Plan[];
  blobs: Blob[];
  uploads: Upload[];
}

/** An open file holds a few megabytes, and a workflow may have thousands. */
const openFiles = new Turns(4);

/** A schedule's plan is started again and again, with no submitter at hand: so it has no ids and no uploads. */
export async function prepare(
  workflows: Iterable<unknown>,
  purpose: 'submit' | 'schedule',
  outermost: Surroundings = {},
): Promise<Prepared> {
  const taskNumbers = new Map<Origin | Program, Map<string, number>>();
  const wanted: { runs: Origin | Program; surroundings: Surroundings }[] = [];
  const uploads: Upload[] = [];
  const inputPaths = new Set<string>();
  let jobs = 0;

  function taskNumber(runs: Origin | Program, surroundings: Surroundings): number {
    const numbers = taskNumbers.get(runs) ?? new Map<string, number>();
    const variant = JSON.stringify(surroundings);
    if (!numbers.has(variant)) taskNumbers.set(runs, numbers.set(variant, wanted.push({ runs, surroundings }) - 1));
    return numbers.get(variant)!;
  }

  function inputOf(source: Source, id: string, root: string | undefined): Input {
    if (source.from === 'server' || source.from === 'file') checkReading(pathOf(source.path), source.read);
    if (!root || source.from === 'previous' || source.from === 'server')
      return inputWithoutUpload(source, 'a schedule');
    if (source.from === 'file') inputPaths.add(pathOf(source.path));
    uploads.push({ id, root, reading: readingOf(source) });
    return { from: 'upload' };
  }

  function planOf(workflow: unknown, inherited: Surroundings, depth: number, root: string | undefined): Plan {
    if (!isWorkflow(workflow)) {
      throw new GridError('That is no job. Make one by calling a loaded task, or with map, group, chain or iterator.');
    }
    checkSize(depth, ++jobs);
    const {
      params = inherited.params,
      files = inherited.files,
      timezone = inherited.timezone,
      ...terms
    } = workflow.terms;
    const surroundings = { params, files, timezone };
    const { shape } = workflow;
    const id = depth === 1 ? root : undefined;
    if ('jobs' in shape) {
      const children = shape.jobs.map((child) => planOf(child, surroundings, depth + 1, root));
      return { kind: shape.kind, jobs: children, id, ...terms };
    }
    const runs = typeof shape.task === 'function' ? originOf(shape.task) : shape.task;
    const task = taskNumber(runs, surroundings);
    const name = terms.name ?? nameOf(runs);
    if (shape.kind !== 'map') return { ...shape, task, id, name, ...terms };
    const mapId = id ?? newId();
    const input = inputOf(shape.source, mapId, root);
    return { kind: 'map', task, input, id: input.from === 'upload' ? mapId : id, name, ...terms };
  }

  const plans = Array.from(workflows, (each) => planOf(each, outermost, 1, purpose === 'submit' ? newId() : undefined));
  for (const path of inputPaths) if (path !== '-') await access(path, constants.R_OK).catch(cannotRead(path));
  return { plans, uploads, ...(await describeTasks(wanted)) };
}

async function describeTasks(
  wanted: { runs: Origin | Program; surroundings: Surroundings }[],
): Promise<Pick<Prepared, 'tasks' | 'blobs'>> {
  const tasks: Task[] = [];
  const blobs = new Map<string, Blob>();
  const findings = new Map<string, Awaited<ReturnType<typeof findFiles>>>();
  for (const { runs, surroundings } of wanted) {
    const paths = (surroundings.files ?? []).map(pathOf);
    const found = findings.get(paths.join('\0')) ?? (await findFiles(paths));
    findings.set(paths.join('\0'), found);
    for (const file of found) blobs.set(file.hash, file);
    const common = {
      files: found.map((file) => TaskFile.parse(file)),
      params: surroundings.params ?? {},
      timezone: surroundings.timezone === undefined ? ownZone() : checkedZone(surroundings.timezone),
      locale: ownLocale(),
    };
    if ('command' in runs) tasks.push({ kind: 'program', command: runs.command, ...common });
    else {
      const { hash, code } = runs.bundle;
      blobs.set(hash, { hash, bytes: code.length, code });
      tasks.push({ kind: 'module', code: { hash, bytes: code.length }, export: runs.export, ...common });
    }
  }
  return { tasks, blobs: [...blobs.values()] };
}

function readingOf(source: Extract<Source, { from: 'values' | 'file' | 'reader' }>): Reading {
  if (source.from === 'values') return (send) => send(readValues(source.values));
  if (source.from === 'reader') return async (send) => send(await source.open());
  return (send) => openFiles.take(async () => send(await readFile(pathOf(source.path), source.read)));
}

/** A file may be opened long after its job is submitted, and a mistake should not wait until then. */
function checkReading(path: string, read: ReadOptions): void {
  const misspelt = Object.keys(read).find((name) => !Object.hasOwn(ReadOptions.shape, name));
  if (misspelt) throw new GridError(`"${misspelt}" is not a read option. docs/sdk.md lists them.`);
  const [issue] = ReadOptions.safeParse(read).error?.issues ?? [];
  if (issue) throw new GridError(`The read option ${issue.path.join()} is wrong. ${issue.message}.`);
  checkReadOptions(path, read);
}

function checkSize(depth: number, jobs: number): void {
  if (depth > limits.workflowDepth) {
    throw new GridError(
      `A workflow must not nest more than ${limits.workflowDepth} deep. Flatten it, or use an iterator.`,
    );
  }
  if (jobs > limits.jobsPerSubmit) {
    throw new GridError(
      `One submit may hold ${formatCount(limits.jobsPerSubmit)} jobs at most. Use a map or an iterator, or submit in parts.`,
    );
  }
}

/** Everyone who may view the grid sees names, so a command's options and variables stay out: they can hold secrets. */
function nameOf(runs: Origin | Program): string {
  if ('bundle' in runs) return asName(runs.export === 'default' ? runs.bundle.fileName : runs.export);
  const [first = 'program', second = ''] = runs.command
    .replace(/"[^"]*"|'[^']*'/g, '')
    .split(/\s+/)
    .filter((word) => word && !word.includes('='));
  return asName(/^[\w./\\-]+\.\w+$/.test(second) ? `${basename(first)} ${basename(second)}` : basename(first));
}

function asName(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ').slice(0, limits.nameLength) || 'task';
}
