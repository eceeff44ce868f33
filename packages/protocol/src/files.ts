// Files as records and as results. Lines hold only their names and hashes; the bytes travel on routes of their own.
import * as z from 'zod';
import { limits } from './limits.ts';
import { Count, Hash } from './tasks.ts';

/** The most file data in one request, whether it is a part of one file or many small ones. */
export const filePartBytes = 4 * 2 ** 20;
export const filesPerRequest = 1000;

export const FileContent = z.object({ hash: Hash, bytes: Count.max(limits.recordFileBytes) });
export type FileContent = z.infer<typeof FileContent>;

const Path = z.string().min(1).max(limits.pathBytes);

/** The value of a record in the layout `files`. Its path has forward slashes, and lies below the folder or the glob's start. */
export const FileRecord = FileContent.extend({ path: Path });
export type FileRecord = z.infer<typeof FileRecord>;

/** A file in an output folder or, with no hash, an empty folder in it. */
export const FolderMember = z.union([FileRecord, z.strictObject({ path: Path })]);
export type FolderMember = z.infer<typeof FolderMember>;

/**
 * The result that an agent gives for a record of a task with an `output`. An agent never names the output: the
 * coordinator stores this with a `path`, which it makes from the task's `output` and the record.
 */
export const OutputResult = z.union([
  FileContent,
  z.object({ members: z.array(FolderMember).max(limits.folderMembers) }),
]);
export type OutputResult = z.infer<typeof OutputResult>;

/** A message in an upload's frame. With no data, it only asks how much of the file the coordinator has. */
export const FilePart = FileContent.extend({
  offset: Count,
  data: z.custom<Buffer>((value) => Buffer.isBuffer(value)),
});
export type FilePart = z.infer<typeof FilePart>;

/** One record's output, as it can be fetched. Paths lie below the output's fixed start. */
export const Output = z.object({
  index: Count,
  path: Path,
  /** The file itself, or all that is in the folder, each with its whole path. */
  files: z.array(FileRecord.extend({ number: Count })),
  /** For a folder: itself, and the empty ones in it. */
  folders: z.array(Path),
});
export type Output = z.infer<typeof Output>;
