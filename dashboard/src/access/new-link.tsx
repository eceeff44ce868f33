import type { Role } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { order } from '../api/orders.ts';
import { poolsIn } from '../fleet/pools.ts';
import { Snippet } from '../parts/action.tsx';
import { Dialog, FormDialog } from '../parts/dialog.tsx';
import { dayMs } from '../words.ts';

const roles: Record<Role, string> = {
  view: 'view: sees progress, but no records, logs or errors',
  submit: 'submit: runs jobs, and reads its team’s results',
  admin: 'admin: does everything',
  agent: 'agent: enrols a PC',
};

const withoutTeam = { view: 'every team', submit: 'a new team, of this link alone', admin: 'default' };

export function HowToJoin({ link }: { link: string }): VNode {
  return (
    <>
      <p>On the PC, run:</p>
      <Snippet text={`idlegrid-agent run --join ${link}`} />
      <p>Or give the link alone to the Windows or Linux installer:</p>
      <Snippet text={link} />
    </>
  );
}

/** With `forPcs`, it makes only agent links. `teams` are offered, and a new name makes a new team. */
export function NewLink({ forPcs, teams = [] }: { forPcs?: boolean; teams?: string[] }): VNode {
  const [asking, setAsking] = useState(false);
  const [role, setRole] = useState<Role>('view');
  const [link, setLink] = useState<string>();
  const title = forPcs ? 'Add PCs' : 'Make a link';

  // Each link starts from the role that allows least, whatever the last one had.
  const begin = (): void => {
    setRole(forPcs ? 'agent' : 'view');
    setAsking(true);
  };
  const create = async (field: (name: string) => string): Promise<void> => {
    const body = {
      role,
      name: field('name') || undefined,
      team: field('team').trim() || undefined,
      pools: poolsIn(field('pools')),
      many: field('many') !== '',
      expiresInMs: Number(field('days')) * dayMs || undefined,
    };
    setLink((await order('createToken', { body })).link);
  };
  return (
    <>
      <button class="primary" onClick={begin}>
        {title}
      </button>
      {asking && !link && (
        <FormDialog title={title} verb="Make the link" onSubmit={create} onClose={() => setAsking(false)}>
          {!forPcs && (
            <label>
              Role
              <select value={role} onChange={({ currentTarget }) => setRole(currentTarget.value as Role)}>
                {Object.entries(roles).map(([value, text]) => (
                  <option value={value}>{text}</option>
                ))}
              </select>
            </label>
          )}
          <label>
            Name, for the audit log
            <input name="name" maxLength={200} placeholder={role} />
          </label>
          {role !== 'agent' && (
            <label>
              {role === 'admin' ? 'Team of its own jobs' : 'Team, whose jobs it sees'}
              <input name="team" list="teams" maxLength={64} autocomplete="off" placeholder={withoutTeam[role]} />
              <datalist id="teams">
                {teams.map((team) => (
                  <option value={team} />
                ))}
              </datalist>
            </label>
          )}
          {role === 'submit' && (
            <label>
              Pools that it may use, with commas between
              <input name="pools" placeholder="any" />
            </label>
          )}
          <label>
            Days until it expires
            <input name="days" type="number" min={1} max={3650} placeholder={role === 'agent' ? '7' : 'never'} />
          </label>
          {role === 'agent' && (
            <>
              <label>
                Pools, with commas between
                <input name="pools" placeholder="none" />
              </label>
              <label class="inline">
                <input name="many" type="checkbox" />
                For many PCs, each of which waits for approval
              </label>
            </>
          )}
        </FormDialog>
      )}
      {link && (
        <Dialog title="Your new link" onClose={() => setLink(undefined)}>
          <p class="quiet">Copy it now: it is shown only once. Treat it as a password.</p>
          {role === 'agent' ? <HowToJoin link={link} /> : <Snippet text={link} />}
          <footer class="actions">
            <button onClick={() => setLink(undefined)}>Close</button>
          </footer>
        </Dialog>
      )}
    </>
  );
}
