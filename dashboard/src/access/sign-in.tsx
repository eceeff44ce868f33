import { GridError, messageOf } from '@idlegrid/basics/errors';
import { Refusal } from '@idlegrid/protocol/refusal';
import { parseLink } from '@idlegrid/protocol/link';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, dismissal, proof } from '../api/client.ts';
import { Notice } from '../parts/layout.tsx';

async function signIn(pasted: string): Promise<void> {
  const token = /^[\w-]{43}$/.test(pasted) ? pasted : parseLink(pasted).token;
  const reply = await call('signIn', {}, { token });
  dismissal.value = '';
  proof.value = reply.proof;
}

function explain(error: unknown): string {
  if (error instanceof Refusal && error.status === 403)
    return 'That link is for a PC. Sign in with one whose role is admin, submit or view.';
  return error instanceof GridError ? error.message : `Could not sign in: ${messageOf(error)}`;
}

export function SignIn(): VNode {
  const [pasted, setPasted] = useState('');
  const [problem, setProblem] = useState(dismissal.value);
  const submit = (event: Event): void => {
    event.preventDefault();
    signIn(pasted.trim()).catch((error: unknown) => setProblem(explain(error)));
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="/icon.svg" alt="" width="40" height="40" />
        <h1>Sign in to Idlegrid</h1>
        <label>
          Link or token
          <input
            type="password"
            autocomplete="current-password"
            placeholder="idlegrid://…"
            required
            autofocus
            value={pasted}
            onInput={({ currentTarget }) => setPasted(currentTarget.value)}
          />
        </label>
        {problem && <Notice tone="bad">{problem}</Notice>}
        <button class="primary">Sign in</button>
        <p class="quiet">
          The first link is in <code>admin.link</code>, in the coordinator's data folder. An admin makes others on the
          Tokens page. If that link no longer works, a restart of the coordinator writes a new one.
        </p>
      </form>
    </main>
  );
}
