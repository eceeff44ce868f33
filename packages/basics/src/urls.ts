/** A URL may hold a password, so no message repeats one. A single letter before the colon is a Windows drive. */
export function isUrl(place: string | URL): boolean {
  return place instanceof URL || /^\s*([a-z][\w+.:-]+:\/\/|sqlite:)/i.test(place);
}
