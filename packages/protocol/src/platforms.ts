/** The kinds of PC that a toolkit can be built for. */
export const platforms = ['linux-x64', 'linux-arm64', 'win-x64'] as const;
export type PlatformName = (typeof platforms)[number];

/** `os` is as `os.type()` or `process.platform` gives it. Any other machine, such as a Mac, has none. */
export function platformOf({ os, arch }: { os: string; arch: string }): PlatformName | undefined {
  const name = `${/^win/i.test(os) ? 'win' : os.toLowerCase()}-${arch}`;
  return platforms.find((platform) => platform === name);
}

export function isWindows(platform: PlatformName): boolean {
  return platform.startsWith('win');
}
