import { existsSync } from 'node:fs';
import { RepeatableOption } from '@idlegrid/basics/usage';
import { platformOf, platforms, type PlatformName } from '@idlegrid/protocol';
import { InvalidArgumentError, type Option } from 'commander';
import { withHome } from './options.ts';

type Folders = Partial<Record<PlatformName, string>>;

export function toolkitOption(): Option {
  const help = `a folder of software to send, whose programs come first on the PATH. The platform is ${platforms.join(', ')} (default: this machine's)`;
  return new RepeatableOption('--toolkit <[platform=]folder>', help).argParser(addFolder);
}

/** Each platform's first folder is of the first toolkit, its second of the second, and so on. */
function addFolder(text: string, earlier: Folders[] = []): Folders[] {
  const [, name, rest] = (!existsSync(text) && /^([\w-]+)=(.*)$/s.exec(text)) || [];
  const folder = rest ?? text;
  const platform =
    name === undefined
      ? platformOf({ os: process.platform, arch: process.arch })
      : platforms.find((each) => each === name);
  if (!platform || folder === '')
    throw new InvalidArgumentError(`Write PLATFORM=FOLDER, with one of ${platforms.join(', ')}.`);
  const place = earlier.filter((folders) => platform in folders).length;
  return earlier.toSpliced(place, 1, { ...earlier[place], [platform]: withHome(folder) });
}
