// What a file's name says about its format. A name that promises another format than ours is refused.
import { extname } from 'node:path';
import { GridError } from '@idlegrid/basics';
import type { ReadOptions } from '@idlegrid/protocol';

export type Format = NonNullable<ReadOptions['format']>;

const formatOfExtension = new Map<string, Format>([
  ['csv', 'csv'],
  ['tsv', 'tsv'],
  ['tab', 'tsv'],
  ['jsonl', 'jsonl'],
  ['ndjson', 'jsonl'],
  ['json', 'jsonl'],
  ['txt', 'text'],
  ['log', 'text'],
]);

/** The delimiters that are found without being named, the likeliest first. */
export const commonDelimiters = [',', ';', '\t', '|'];

/** A kind of file that is neither read nor written, and what to do instead. */
interface ForeignKind {
  noun: string;
  extensions: string;
  toRead: string;
  toWrite: string;
  /** Lines of text can make such a file, so whoever names the output's format may use the extension. */
  isText?: true;
}

const convert = {
  toRead: 'Convert it to CSV or JSON Lines first.',
  toWrite: 'Write a .csv or .jsonl file, and convert that.',
};

export const foreignKinds = {
  workbook: {
    noun: 'a workbook',
    extensions: 'xls xlsx xlsm xlsb ods numbers',
    toRead: 'Save the sheet as "CSV UTF-8", and give that file.',
    toWrite: 'Write a .csv file with --spreadsheet: Excel opens it.',
  },
  archive: {
    noun: 'an archive',
    extensions: 'zip 7z rar tar tgz tbz2 txz',
    toRead: 'Unpack it, and give the file inside.',
    toWrite: 'For a compressed file, end the name in .gz, as in out.csv.gz.',
  },
  compressed: {
    noun: 'a compressed file',
    extensions: 'zst zstd xz bz2 br lz lz4 lzma lzo sz snappy z gzip bgz',
    toRead: 'Only gzip is read, as .gz: unpack it first, or pipe it into --input - with --input-format.',
    toWrite: 'Only gzip is written: end the name in .gz, as in out.csv.gz.',
  },
  sqlite: {
    noun: 'a database',
    extensions: 'db sqlite sqlite3',
    toRead: 'For SQLite, pass --input sqlite:FILE with --query.',
    toWrite: 'For SQLite, pass --output sqlite:FILE with --table.',
  },
  parquet: { noun: 'a Parquet file', extensions: 'parquet parq pq', ...convert },
  binary: {
    noun: 'a binary data file',
    extensions:
      'arrow feather orc avro bson cbor msgpack h5 hdf5 nc npy npz pkl pickle mat rds rda rdata dta sav sas7bdat dbf mdb accdb duckdb',
    ...convert,
  },
  document: {
    noun: 'a document or a picture',
    extensions: 'pdf doc docx odt pptx png jpg jpeg gif webp tif tiff',
    ...convert,
  },
  markup: {
    noun: 'a structured document',
    extensions: 'xml html htm yaml yml toml geojson sql',
    toRead: `${convert.toRead} To take each line as a record, pass --input-format text.`,
    toWrite: `${convert.toWrite} If the task returns the document's lines, pass --output-format text.`,
    isText: true,
  },
} satisfies Record<string, ForeignKind>;

export function formatOf(path: string): Format | undefined {
  return formatOfExtension.get(extensionOf(path));
}

/** A stated format wins over any name, since programs export text as `.xls`. The bytes are checked when they are read. */
export function inputFormatOf(name: string, { format, delimiter }: ReadOptions = {}): Format {
  const chosen = format ?? (delimiter === undefined ? formatOf(name) : 'csv');
  if (chosen) return chosen;
  const foreign = foreignKindOf(extensionOf(name));
  if (foreign) throw unreadable(name, foreign);
  throw new GridError(`Cannot tell the format of ${name}. Pass --input-format csv, tsv, jsonl or text.`);
}

/** Undefined where neither the caller nor the name says. */
export function outputFormatOf(path: string, format: Format | undefined): Format | undefined {
  const extension = extensionOf(path);
  const foreign = foreignKindOf(extension);
  if (foreign && !(foreign.isText && format)) {
    throw new GridError(`Cannot write ${path}: its name promises ${foreign.noun}. ${foreign.toWrite}`);
  }
  if (extension === 'json' && !format) {
    throw new GridError(
      `${path} would hold a result on each line, not one JSON document. Name it .jsonl, or pass --output-format jsonl.`,
    );
  }
  return format ?? formatOf(path);
}

export function unreadable(name: string, { noun, toRead }: Pick<ForeignKind, 'noun' | 'toRead'>): GridError {
  return new GridError(`Cannot read ${name}: it is ${noun}. ${toRead}`);
}

function foreignKindOf(extension: string): ForeignKind | undefined {
  return Object.values(foreignKinds).find(({ extensions }) => extensions.split(' ').includes(extension));
}

/** In lower case and without its dot, before any `.gz`. */
function extensionOf(path: string): string {
  return extname(path.replace(/\.gz$/i, '')).slice(1).toLowerCase();
}
