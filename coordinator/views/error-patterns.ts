// Sorts errors into reasons. A message is fixed words with slots between them: quoted text, and words that hold a digit,
// an @ or a slash. Where a slot takes few values, as in `missing field "email"`, each value is a reason of its own.
// Where nearly every record has its own, as with a line number, the slot is left open and shown as "…".
import { sha256, uncoloured } from '@idlegrid/basics';
import type { TaskError } from '@idlegrid/protocol';

export interface Reason<Example> {
  /** For `matcherOf`. */
  key: string;
  /** True of every error that it counts. */
  text: string;
  count: number;
  example: Example;
}

interface Message {
  name: string;
  /** One more than there are slots. A quoted slot's quotes are among them. */
  words: string[];
  slots: string[];
}

interface Tally<Example> {
  /** That of its first error. */
  message: Message;
  count: number;
  example: Example;
}

/** The errors that have the same fixed words. */
interface Shape<Example> {
  /** A bit for each slot that is open. */
  open: bigint;
  tallies: Map<string, Tally<Example>>;
}

/** Quoted text, or a word. An apostrophe inside a word starts no quotation. */
const token = /"(?:[^"\\\n]|\\.)*"|(?<![\p{L}\p{N}])'[^'\n]*'|[\p{L}\p{N}_@/\\]+(?:[.+-][\p{L}\p{N}_@/\\]+)*/gu;
/** Of a longer message, the start and the end are compared: a program says last what went wrong. */
const endLength = 500;
/** A slot with no more values than this is never opened. */
const fewValues = 5;
/** Each of a shape's reasons keeps a message. Beyond these, slots are opened to save memory. */
const most = { reasonsOfShape: 200, reasons: 10_000, shapes: 10_000 };

export class Reasons<Example> {
  readonly #shapes = new Map<string, Shape<Example>>();
  #tallies = 0;

  /** False where there are too many shapes to count another. */
  add(error: TaskError, example: Example): boolean {
    const message = messageOf(error);
    const fixed = JSON.stringify([message.name, message.words]);
    if (this.#shapes.size >= most.shapes && !this.#shapes.has(fixed)) return false;
    const shape = this.#shapes.getOrInsertComputed(fixed, () => ({ open: 0n, tallies: new Map() }));
    this.#tallies -= shape.tallies.size;
    shape.tallies.getOrInsert(closedSlotsOf(message, shape.open), { message, count: 0, example }).count++;
    const room = Math.max(1, Math.min(most.reasonsOfShape, most.reasons - this.#tallies));
    while (shape.tallies.size > room) openSlots(shape, mostVariedSlots(shape).slots);
    this.#tallies += shape.tallies.size;
    return true;
  }

  /** With how many other reasons there are. */
  commonest(wanted: number): { reasons: Reason<Example>[]; others: number } {
    const tallies = this.#shapes.values().flatMap((shape) => {
      const count = shape.tallies.values().reduce((sum, tally) => sum + tally.count, 0);
      while (shape.tallies.size > fewValues) {
        const { slots, values } = mostVariedSlots(shape);
        if (values <= fewValues || values <= count / 2) break;
        openSlots(shape, slots);
      }
      return shape.tallies.values().map((tally) => ({ ...tally, open: shape.open }));
    });
    const all = [...tallies].sort((a, b) => b.count - a.count);
    const reasons = all
      .slice(0, wanted)
      .map(({ message, open, ...tally }) => ({ ...tally, ...describe(message, open) }));
    return { reasons, others: all.length - reasons.length };
  }
}

/** Tells the errors that a reason counts. */
export function matcherOf(key: string): (error: TaskError) => boolean {
  const open = BigInt(`0x${key.split('-')[1] ?? 0}`);
  return (error) => describe(messageOf(error), open).key === key;
}

function messageOf({ name, message }: TaskError): Message {
  const whole = uncoloured(message).trim();
  const text =
    whole.length > 2 * endLength ? `${whole.slice(0, endLength)} … ${whole.slice(-endLength)}`.toWellFormed() : whole;
  const [words, slots]: [string[], string[]] = [[], []];
  let end = 0;
  for (const { 0: found, index } of text.matchAll(token)) {
    const quotes = Number(/^["']/.test(found));
    if (!quotes && !/[\p{N}@/\\]/u.test(found)) continue;
    words.push(text.slice(end, index + quotes));
    end = index + found.length - quotes;
    slots.push(text.slice(index + quotes, end));
  }
  return { name, words: [...words, text.slice(end)], slots };
}

function isOpen(open: bigint, slot: number): boolean {
  return open !== 0n && ((open >> BigInt(slot)) & 1n) === 1n;
}

function closedSlotsOf({ slots }: Message, open: bigint): string {
  return JSON.stringify(slots.map((value, slot) => (isOpen(open, slot) ? null : value)));
}

function describe(message: Message, open: bigint): Pick<Reason<never>, 'key' | 'text'> {
  const { name, words, slots } = message;
  const hash = sha256(JSON.stringify([name, words]) + closedSlotsOf(message, open)).slice(0, 10);
  const text = words.map((each, slot) => each + (isOpen(open, slot) ? '…' : (slots[slot] ?? ''))).join('');
  return {
    key: open === 0n ? hash : `${hash}-${open.toString(16)}`,
    text: name === 'Error' && text ? text : [name, text].filter(Boolean).join(': '),
  };
}

/** The closed slots that take the most values, and how many that is. */
function mostVariedSlots({ open, tallies }: Shape<unknown>): { slots: number[]; values: number } {
  const all = Array.from(tallies.values(), ({ message }) => message.slots);
  const counts = all[0]!.map((_, slot) => (isOpen(open, slot) ? 0 : new Set(all.map((slots) => slots[slot])).size));
  const values = Math.max(...counts);
  return { slots: [...counts.keys()].filter((slot) => counts[slot] === values), values };
}

function openSlots<Example>(shape: Shape<Example>, slots: number[]): void {
  for (const slot of slots) shape.open |= 1n << BigInt(slot);
  const merged = new Map<string, Tally<Example>>();
  for (const tally of shape.tallies.values())
    merged.getOrInsert(closedSlotsOf(tally.message, shape.open), { ...tally, count: 0 }).count += tally.count;
  shape.tallies = merged;
}
