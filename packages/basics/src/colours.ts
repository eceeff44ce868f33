// oxlint-disable-next-line no-control-regex
const styling = /\x1b\[[\d;:?]*[mKGABhl]/g;

/** Drops the codes by which programs colour their text, and redraw a progress bar. Any other control character stays. */
export function uncoloured(text: string): string {
  return text.replace(styling, '');
}
