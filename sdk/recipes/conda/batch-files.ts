// Follows the part of cmd.exe's language that activation scripts use: set, and if with else. Most submitters have no cmd.exe.

const conditionPattern =
  /^if\s+(?<anyCase>\/i\s+)?(?<not>not\s+)?(?:defined\s+(?<name>\S+)|exist\s+(?<path>"[^"]*"|\S+)|(?<left>"[^"]*"|[^\s=]+)\s*==\s*(?<right>"[^"]*"|[^\s(]+))\s*/i;
const harmless = /^(rem\b|::|echo\b|setlocal\b|endlocal\b|$)/i;

/** Changes `variables` as the script would. False where it also has commands of other kinds, which are passed over. */
export function followBatchFile(
  text: string,
  variables: Record<string, string>,
  exists: (path: string) => boolean,
): boolean {
  const nameOf = (name: string): string =>
    Object.keys(variables).find((each) => each.toUpperCase() === name.toUpperCase()) ?? name;
  const expand = (words: string): string =>
    words.replace(/%%|([%!])(\w+)(?::([^=]+)=(.*?))?\1/g, (_, mark?: string, name = '', from?: string, to = '') => {
      if (!mark) return '%';
      const value = variables[nameOf(name as string)] ?? '';
      return from ? value.replaceAll(from, () => to as string) : value;
    });
  let rest = text;
  let isWhole = true;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    const match = pattern.exec(rest);
    rest = rest.slice(match?.[0].length ?? 0);
    return match;
  };

  function holds({ anyCase, not, name, path, left, right }: Record<string, string | undefined>): boolean {
    const fold = (side: string): string => (anyCase ? expand(side).toUpperCase() : expand(side));
    if (name) return nameOf(name) in variables === !not;
    return (path ? exists(expand(path).replaceAll('"', '')) : fold(left!) === fold(right!)) === !not;
  }

  function statement(isLive: boolean, isInBlock: boolean): void {
    take(/^[\s@&]+/);
    if (take(/^\(/)) {
      while (rest && !take(/^[\s&]*\)/)) statement(isLive, true);
      return;
    }
    const condition = take(conditionPattern);
    if (condition) {
      const isMet = holds(condition.groups!);
      statement(isLive && isMet, isInBlock);
      if (take(/^[ \t]*else\b/i)) statement(isLive && !isMet, isInBlock);
      return;
    }
    // What a loop or an unknown condition governs is passed over with it.
    if (take(/^(for\b.*?\bdo\b|if\b[^(\r\n]*(?=\())/i)) {
      isWhole &&= !isLive;
      return statement(false, isInBlock);
    }
    const command = take(/^(rem\b|::).*/i) ?? take(isInBlock ? /^("[^"\n]*"|[^&)\r\n])*/ : /^("[^"\n]*"|[^&\r\n])*/);
    if (isLive) perform(command![0]);
  }

  function perform(command: string): void {
    const [, name, value] = /^set\s+"(\w+)=(.*)"\s*$/i.exec(command) ?? /^set\s+(\w+)=(.*)$/i.exec(command) ?? [];
    if (name === undefined) isWhole &&= harmless.test(command.trim());
    else if (expand(value!) === '') delete variables[nameOf(name)];
    else variables[nameOf(name)] = expand(value!);
  }

  while (rest) statement(true, false);
  return isWhole;
}
