// What an author asks of conda: a line of packages, or an environment.yml.
import { readFile } from 'node:fs/promises';
import { GridError, messageOf } from '@idlegrid/basics';
import { ToolkitLayout } from '@idlegrid/protocol';
import { cannotRead } from '@idlegrid/records/file-errors';
import { pathOf } from '../../paths.ts';

export interface Recipe {
  /** Each is a package's name, and perhaps its version and build. They are sorted, since their order means nothing. */
  specs: string[];
  variables: Record<string, string>;
}

export const channel = 'conda-forge';
const mostPackages = 1000;
const example = 'as in --conda "python=3.13 numpy" or --conda environment.yml';

export async function readRecipe(given: string | URL): Promise<Recipe> {
  if (typeof given !== 'string' && !(given instanceof URL))
    throw new GridError("The conda setting is one text, as in { conda: 'python=3.13 numpy' }, or a file's path.");
  const isFile = given instanceof URL || /\.ya?ml$/i.test(given);
  const { specs, variables } = isFile ? await readEnvironment(pathOf(given)) : { specs: split(given), variables: {} };
  if (specs.length === 0) throw new GridError(`Name the packages that conda is to install, ${example}.`);
  if (specs.length > mostPackages)
    throw new GridError(`A conda environment may name ${mostPackages} packages. Name only those that you use.`);
  return { specs: [...new Set(specs.map(checked))].sort(), variables };
}

export function packageOf(spec: string): string {
  return /^[\w.-]+/.exec(spec)![0].toLowerCase();
}

/** Spaces and commas part packages, but may also stand inside a version, as in "numpy >= 2, <3". */
function split(line: string): string[] {
  return line
    .replace(/\s*([<>=!~|]+)\s*/g, '$1')
    .replace(/\s*,\s*(?=[<>=!~])/g, ',')
    .split(/(?:\s|,(?![<>=!~]))+(?![\s,]|\d[\d.*]*(?:[\s,]|$))/)
    .map((spec) => spec.replace(/^[\s,]+|[\s,]+$/g, ''))
    .filter(Boolean);
}

function checked(given: string): string {
  const spec = given.trim().replace(/^conda-forge::/, '');
  if (/^(-c|--channel)\b|::|:\/\/|\[.*\b(channel|url)\b/.test(spec)) {
    // A URL may hold a token.
    throw otherChannel(spec.includes('://') ? 'a URL' : `"${spec}"`);
  }
  if (/[/\\]|\.(txt|lock|toml|json|conda|bz2)$/i.test(spec))
    throw new GridError(
      `--conda reads only a file that ends in .yml or .yaml, so not ${spec}. Or name packages, ${example}.`,
    );
  if (!/^\w[\w.-]*([ <>=!~][\w.*+!<>=~,| -]+)?(\[[\w.*+!<>=~,|'" -]+\])?$/.test(spec))
    throw new GridError(`"${spec}" is not a conda package. Name packages, ${example}.`);
  return spec;
}

function otherChannel(what: string): GridError {
  return new GridError(
    `Packages come only from ${channel}, so take ${what} out. To use another channel, build the environment yourself ` +
      'and send it with --toolkit.',
  );
}

async function readEnvironment(path: string): Promise<Recipe> {
  const text = await readFile(path, 'utf8').catch(cannotRead(path));
  const problem = (what: string): GridError => new GridError(`${path} ${what}`);
  if (text.includes('\0')) throw problem('is not UTF-8. PowerShell\'s ">" writes UTF-16: save it again as UTF-8.');
  const { parse } = (await import('yaml')).default;
  let file: Record<string, unknown>;
  try {
    // Every value stays text, so that a variable of 1.10 does not become 1.1.
    file = Object(parse(text, { schema: 'failsafe', logLevel: 'error' })) as typeof file;
  } catch (error) {
    throw problem(`is not valid YAML: ${messageOf(error).trim()}`);
  }
  if (!Array.isArray(file.dependencies))
    throw problem('has no list of dependencies. Write "dependencies:", and below it lines such as "  - numpy".');

  for (const name of [file.channels || []].flat() as unknown[]) {
    if (name === channel || name === 'nodefaults') continue;
    throw otherChannel(
      `the channel ${typeof name === 'string' && !name.includes('://') ? name : 'with a URL'} of ${path}`,
    );
  }
  const specs = (file.dependencies as unknown[]).flatMap((item) => {
    if (typeof item === 'string') return item || [];
    const { pip, ...rest } = item as Record<string, unknown>;
    if (Object.keys(rest).length > 0)
      throw problem(`has a dependency that is not a package, ${JSON.stringify(item)}. Write it as in "- numpy=2.3".`);
    if ([pip || []].flat().length === 0) return [];
    throw problem(
      `has a pip section, and only packages from ${channel} can be built for every platform. Most are there too: list ` +
        'them as dependencies. For one in pure Python, run "pip install --no-deps --target lib NAME", send lib with ' +
        '--file, and put "PYTHONPATH: lib" under variables.',
    );
  });
  const variables = ToolkitLayout.shape.env.safeParse(file.variables || {});
  if (!variables.success)
    throw problem('has variables that cannot be set. Write each as "NAME: value", and leave PATH out.');
  return { specs, variables: variables.data };
}
