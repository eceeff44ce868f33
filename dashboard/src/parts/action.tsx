import { messageOf } from '@idlegrid/basics/errors';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { refresh } from '../api/live.ts';
import { Shared, useShared } from '../page-state.ts';

const toast = new Shared<{ text: string; failed: boolean } | undefined>(undefined);
const toastMs = 5000;

export function tell(text: string): void {
  toast.value = { text, failed: false };
}

export function complain(error: unknown): void {
  toast.value = { text: messageOf(error), failed: true };
}

/** A failure stays until it is dismissed. */
export function Toast(): VNode {
  const shown = useShared(toast);
  useEffect(() => {
    const timer = shown?.failed === false ? setTimeout(() => (toast.value = undefined), toastMs) : undefined;
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div aria-live="polite">
      {shown && (
        <div class={`toast ${shown.failed ? 'bad' : 'good'}`}>
          <span>{shown.text}</span>
          <button onClick={() => (toast.value = undefined)}>Dismiss</button>
        </div>
      )}
    </div>
  );
}

interface Props {
  run: () => Promise<unknown>;
  /** What to say once it has worked. */
  done?: string;
  primary?: boolean;
  disabled?: boolean;
  children: ComponentChildren;
}

/** A button that acts at once. While busy it is not disabled, which would take the keyboard's focus from it. */
export function Action({ run, done, primary, disabled, children }: Props): VNode {
  const [busy, setBusy] = useState(false);
  const act = (): void => {
    if (busy) return;
    setBusy(true);
    toast.value = undefined;
    void run()
      .then(() => done && tell(done), complain)
      .finally(() => {
        setBusy(false);
        refresh();
      });
  };
  return (
    <button type="button" class={primary ? 'primary' : ''} aria-busy={busy} disabled={disabled} onClick={act}>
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
