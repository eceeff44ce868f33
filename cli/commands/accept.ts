import { resolve } from 'node:path';
import { parseAddress, type Address } from '@idlegrid/protocol';
import type { Command } from 'commander';
import { valued } from '../options.ts';

export function addAcceptCommand(program: Command): void {
  program
    .command('accept')
    .description('check an agent package on this spare PC: install it, put it to work, and remove it')
    .argument('<package>', 'the .msi, .deb or .rpm')
    .option(
      '--outside <host:port>',
      'another machine that answers this PC, and that a task must fail to reach',
      valued<Address>(parseAddress),
    )
    .action(async (packageFile: string, { outside }: { outside?: Address }) => {
      const { accept } = await import('../acceptance/index.ts');
      await accept(resolve(packageFile), outside);
    });
}
