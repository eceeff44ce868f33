// The rules of usage that idlegrid and idlegrid-agent share.
import { Option, type Command } from 'commander';

/** An option that gathers its values. Its parser is handed each value, with what the earlier ones gave. */
export class RepeatableOption extends Option {
  constructor(flags: string, description: string) {
    super(flags, `${description}; may be repeated`);
  }
}

/** Left to itself, Commander keeps an option's last value and drops the others. Call this once all commands are added. */
export function refuseRepeatedOptions(command: Command): Command {
  for (const option of command.options) {
    if (option instanceof RepeatableOption || !(option.required || option.optional)) continue;
    let times = 0;
    command.on(`option:${option.name()}`, () => {
      // The values stay out of the message, since they may be secrets.
      if (++times > 1) command.error(`error: --${option.name()} takes one value, and is given twice. Leave one out.`);
    });
  }
  for (const each of command.commands) refuseRepeatedOptions(each);
  return command;
}
