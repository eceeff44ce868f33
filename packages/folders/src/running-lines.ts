import type { RecordPlace } from '@idlegrid/protocol';

/** Numbers the lines of several files as if they were one, so that a record's place can be kept as one number. */
export class RunningLines {
  readonly #files: { file: string | undefined; linesBefore: number }[] = [{ file: undefined, linesBefore: 0 }];
  #last = 0;

  /** Places must come in the input's order. */
  numberOf({ file, line }: RecordPlace): number {
    if (this.#files.at(-1)!.file !== file) this.#files.push({ file, linesBefore: this.#last });
    return (this.#last = this.#files.at(-1)!.linesBefore + line);
  }

  placeOf(number: number): RecordPlace {
    const { file, linesBefore } = this.#files.findLast((each) => each.linesBefore < number)!;
    return { file, line: number - linesBefore };
  }
}
