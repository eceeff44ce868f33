/** Joins power, which knows when the PC is to stay awake, to presence, whose helpers can ask that of the desktops. */
export class Desktops {
  isWanted = false;
  /** Each screen has no sleep timer, or a desktop that holds it back when asked. So none needs a lock at logind. */
  canAllKeepAwake = false;
  onAsked = (): void => {};
  onAnswered = (): void => {};

  ask(isWanted: boolean): void {
    if (isWanted === this.isWanted) return;
    this.isWanted = isWanted;
    this.onAsked();
  }

  answer(canAllKeepAwake: boolean): void {
    if (canAllKeepAwake === this.canAllKeepAwake) return;
    this.canAllKeepAwake = canAllKeepAwake;
    this.onAnswered();
  }
}
