/** A source calls a display idle after this long without input. It is the shortest `idle_after` that has an effect. */
export const quietMs = 1000;

export interface InputEvents {
  onInput(): void;
  /** There has been no input for at least this long. */
  onIdle(idleMs: number): void;
  /** Whether the desktop may now reset the idle time because of us, which is no input. */
  expectsReset(): boolean;
}

/** One way to learn of a display's input. A display is in use until its source says otherwise. */
export interface InputSource {
  name: string;
  /** Proves that the display still answers. */
  ask(): Promise<void>;
  /** Only where the display keeps idle inhibitors of its own and does not report them as input. */
  inhibited?: () => Promise<boolean>;
}
