// A press counts only for the button that was seen when it began. The page changes by itself, and after every order,
// so another button may just have come under the pointer, or Pause may just have become Resume.

/** About the time that it takes to notice a change, and to hold back a finger. */
const settleMs = 500;
const orderButtons = 'button[data-order]';

interface Sighting {
  meaning: string;
  box: DOMRect;
  scrollY: number;
  /** Until then the pointer cannot press it. */
  placedAt: number;
  /** Until then the keyboard cannot either. Its focus moves with the button, so only a new meaning misleads it. */
  meantAt: number;
  timer?: number;
}

const sightings = new WeakMap<Element, Sighting>();

/** Has a button ignore presses for a moment. */
export function rest(button: Element, { forKeys }: { forKeys: boolean }): void {
  const sighting = sightings.get(button);
  if (!sighting) return;
  sighting.placedAt = performance.now() + settleMs;
  if (forKeys) sighting.meantAt = sighting.placedAt;
  button.ariaDisabled = 'true';
  clearTimeout(sighting.timer);
  sighting.timer = window.setTimeout(() => (button.ariaDisabled = null), settleMs);
}

function look(): void {
  for (const button of document.querySelectorAll<HTMLElement>(orderButtons)) {
    const now = {
      meaning: `${button.textContent} ${button.dataset.order}`,
      box: button.getBoundingClientRect(),
      scrollY,
    };
    const before = sightings.get(button);
    sightings.set(button, { placedAt: 0, meantAt: 0, ...before, ...now });
    if (before && before.meaning !== now.meaning) rest(button, { forKeys: true });
    else if (!before || hasMoved(before, now.box)) rest(button, { forKeys: false });
  }
}

/** Scrolling is the reader's own doing. It moves a button in the window, or a sticky one on the page, but none in both. */
function hasMoved(before: Sighting, box: DOMRect): boolean {
  const [x, y] = [before.box.x + before.box.width / 2, before.box.y + before.box.height / 2];
  const holds = (top: number): boolean => x >= box.left && x <= box.right && top >= box.top && top <= box.bottom;
  return !holds(y) && !holds(y + before.scrollY - scrollY);
}

/** `onIgnored` hears of a press that was lost through no fault of the reader's. */
export function guardPresses(onIgnored: () => void): void {
  const changes = { subtree: true, childList: true, characterData: true, attributeFilter: ['data-order'] };
  new MutationObserver(look).observe(document.body, changes);

  let beganAt = 0;
  let firstClicked: Element | null = null;
  const ignore = (event: Event): void => {
    event.preventDefault();
    event.stopPropagation();
  };
  const onKey = (event: KeyboardEvent): void => {
    if (event.repeat && event.key === 'Enter' && !(event.target instanceof HTMLTextAreaElement)) ignore(event);
  };
  const onClick = (event: MouseEvent): void => {
    const control = (event.target as Element).closest('button, a');
    if (event.detail <= 1) firstClicked = control;
    if (!control) return;
    const sighting = sightings.get(control);
    // A double click gives one order. It may still turn two pages.
    if (event.detail > 1 && (sighting || control !== firstClicked)) return ignore(event);
    const isEarly = sighting && (event.detail === 0 ? event.timeStamp < sighting.meantAt : beganAt < sighting.placedAt);
    if (!isEarly) return;
    ignore(event);
    onIgnored();
  };
  addEventListener('pointerdown', ({ timeStamp }) => (beganAt = timeStamp), true);
  // The second click must not hand the keyboard to the next row's button either.
  addEventListener('mousedown', (event) => {
    if (event.detail > 1 && (event.target as Element).closest(orderButtons)) event.preventDefault();
  });
  addEventListener('keydown', onKey, true);
  addEventListener('click', onClick, true);
}
