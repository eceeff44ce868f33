import { messageOf } from '@idlegrid/basics/errors';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { refresh } from '../api/live.ts';
import { Notice } from './layout.tsx';

interface Props {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: Props): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    return () => dialog.close(); // This gives the focus back.
  }, []);
  return (
    <dialog ref={element} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

export interface Question {
  title: string;
  /** The label of the button that says yes. */
  verb: string;
  dangerous?: boolean;
  onSubmit: (field: (name: string) => string) => Promise<unknown>;
}

/** It stays open, with what was typed, until `onSubmit` has succeeded. */
export function FormDialog({ title, verb, dangerous, onSubmit, onClose, children }: Props & Question): VNode {
  const [progress, setProgress] = useState<{ busy?: boolean; problem?: string }>({});
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (progress.busy) return;
    const fields = new FormData(event.target as HTMLFormElement);
    setProgress({ busy: true });
    onSubmit((name) => ((fields.get(name) as string | null) ?? '').trim())
      .then(onClose, (error: unknown) => setProgress({ problem: messageOf(error) }))
      .finally(refresh);
  };
  return (
    <Dialog title={title} onClose={onClose}>
      <form onSubmit={submit}>
        {children}
        {progress.problem && <Notice tone="bad">{progress.problem}</Notice>}
        <footer class="actions">
          <button type="button" onClick={onClose}>
            Not now
          </button>
          <button class={dangerous ? 'dangerous' : 'primary'} aria-busy={progress.busy}>
            {verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

/** A button that asks before it acts. */
export function Ask({
  label,
  children,
  ...question
}: Question & { label: string; children: ComponentChildren }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>{label}</button>
      {open && (
        <FormDialog {...question} onClose={() => setOpen(false)}>
          {children}
        </FormDialog>
      )}
    </>
  );
}
