import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { refresh } from '../api/live.ts';
import { rest } from './presses.ts';
import { complain, hush, tell } from './toast.tsx';

interface Props {
  run: () => Promise<unknown>;
  /** Whom it acts on, where that can change while the button stays. */
  on?: string;
  /** What to say once it has worked. */
  done?: string;
  primary?: boolean;
  disabled?: boolean;
  children: ComponentChildren;
}

/** A button that acts at once. While busy it is not disabled, which would take the keyboard's focus from it. */
export function Action({ run, on = '', done, primary, disabled, children }: Props): VNode {
  const [busy, setBusy] = useState(false);
  const act = ({ currentTarget: button }: Event): void => {
    if (busy) return;
    setBusy(true);
    hush();
    void run()
      .then(() => done && tell(done), complain)
      .finally(() => {
        setBusy(false);
        // The page does not show the outcome yet.
        rest(button as Element, { forKeys: true });
        refresh();
      });
  };
  return (
    <button
      type="button"
      class={primary ? 'primary' : ''}
      data-order={on}
      aria-busy={busy}
      disabled={disabled}
      onClick={act}
    >
      {children}
    </button>
  );
}

/** Text to paste elsewhere. */
export function Snippet({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState(false);
  return (
    <div class="snippet">
      <code>{text}</code>
      <button
        type="button"
        onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true), complain)}
        onBlur={() => setCopied(false)}
      >
        {copied ? 'Copied' : 'Copy'}
      </button>
    </div>
  );
}
