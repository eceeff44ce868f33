// The policy as this tab has changed it. The week grid and the text editor share it, and it outlives a reload,
// a refusal and the end of a sign-in.
import type { PolicyVersion } from '@idlegrid/protocol';
import { call } from '../api/client.ts';
import { Shared } from '../page-state.ts';
import { complain } from '../parts/action.tsx';
import type { Window } from './week.ts';

export interface Draft {
  text: string;
  /** The version that it was made from, and may replace. */
  base: PolicyVersion;
}

const key = 'idlegrid-draft';

export const draft = new Shared((JSON.parse(sessionStorage.getItem(key) ?? 'null') as Draft | null) ?? undefined);
draft.listen(() => sessionStorage.setItem(key, JSON.stringify(draft.value ?? null)));

/** `shown` is the version that the editor showed, where there was no draft yet. */
export function edit(shown: PolicyVersion, text: string): void {
  const base = draft.value?.base ?? shown;
  draft.value = text === base.text ? undefined : { text, base };
}

/** Gives a pool, or with null [default], the week that these windows mean. */
export function setWeek(shown: PolicyVersion, pool: string | null, windows: Window[]): void {
  const body = { text: draft.value?.text ?? shown.text, pool, windows };
  call('editWindows', { body }).then(({ text }) => edit(shown, text), complain);
}
