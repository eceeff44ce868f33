import type { Tone } from '@idlegrid/protocol';
import type { ComponentChildren, VNode } from 'preact';
import type { Live } from '../api/live.ts';
import { capitalised } from '../words.ts';

interface Titled {
  title: string;
  lead?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Page({ title, lead, actions, children }: Titled): VNode {
  return (
    <>
      <header class="heading">
        <div>
          <h1>{title}</h1>
          {lead && <p class="quiet">{lead}</p>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Card({ title, lead, actions, children }: Titled): VNode {
  return (
    <section class="card" aria-label={title}>
      <header class="heading">
        <div>
          <h2>{title}</h2>
          {lead && <p class="quiet">{lead}</p>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export type { Tone };

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

const tones: Record<string, Tone> = {
  done: 'good',
  ready: 'good',
  valid: 'good',
  running: 'busy',
  working: 'busy',
  'on a PC': 'busy',
  rejected: 'warn',
  paused: 'warn',
  missed: 'warn',
  unapproved: 'warn',
  failed: 'bad',
  revoked: 'bad',
};

export function State({ of, tone = tones[of] ?? 'plain' }: { of: string; tone?: Tone }): VNode {
  return <span class={`state ${tone}`}>{capitalised(of)}</span>;
}

export function Loaded<T>({ live, children }: { live: Live<T>; children: (data: T) => ComponentChildren }): VNode {
  return (
    <>
      {live.refusal && <Notice tone="bad">{live.refusal}</Notice>}
      {live.data === undefined ? !live.refusal && <p class="loading">Loading…</p> : children(live.data)}
    </>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <div class="empty">{children}</div>;
}

/** Those with no value are left out. */
export function Facts({ of, large }: { of: Record<string, ComponentChildren>; large?: boolean }): VNode {
  const known = Object.entries(of).filter(([, value]) => value !== undefined && value !== null && value !== false);
  return (
    <dl class={large ? 'figures' : 'facts'}>
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
