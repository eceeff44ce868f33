import { countOf } from '@idlegrid/basics/units';
import type { PolicyVersion, Reply } from '@idlegrid/protocol';
import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { call } from '../api/client.ts';
import { useLive } from '../api/live.ts';
import { useMay } from '../api/me.ts';
import { complain } from '../parts/action.tsx';
import { Choice } from '../parts/choice.tsx';
import { Card, Loaded, Notice, Page } from '../parts/layout.tsx';
import { goTo, linkTo } from '../place.ts';
import { useShared } from '../page-state.ts';
import { formatAmount } from '../words.ts';
import { draft, edit } from './draft.ts';
import { Proposal } from './proposal.tsx';
import { Review } from './review.tsx';
import { WeekGrid } from './week-grid.tsx';
import { everyDay, isOpen, minutesPerDay, never, weekOf, windowsOf, type Window } from './week.ts';

type Pool = Reply<'describePolicy'>[number];

const presets: Record<string, Window[]> = {
  'Any time': [],
  'Nights and weekends': [
    { days: everyDay, fromMinute: 18 * 60, toMinute: 7 * 60 + 30 },
    { days: [5, 6], fromMinute: 0, toMinute: minutesPerDay },
  ],
  Never: never,
};

export function WindowsPage({ pool }: { pool: string | null }): VNode {
  const inForce = useLive('getPolicy', {}, 3000);
  return (
    <Page title="Idle windows" lead="When each pool may work. Even then, a PC works only while nobody is using it.">
      <Loaded live={inForce}>{(data) => <Windows inForce={data} wanted={pool} />}</Loaded>
    </Page>
  );
}

function Windows({ inForce, wanted }: { inForce: PolicyVersion; wanted: string | null }): VNode {
  const mine = useShared(draft);
  const pools = useLive('describePolicy', { body: { text: mine?.text ?? inForce.text } }, 60_000);
  /** The last stroke, which is shown until the coordinator has put it into the text and described that. */
  const [drawn, setDrawn] = useState<{ pool: string | null; windows: Window[] | null; text?: string }>();
  const strokes = useRef(Promise.resolve());

  const draw = (pool: string | null, windows: Window[] | null): void => {
    const stroke = { pool, windows };
    setDrawn(stroke);
    const settle = (text?: string): void =>
      setDrawn((last) => (last !== stroke ? last : text ? { ...stroke, text } : undefined));
    strokes.current = strokes.current
      .then(async () => {
        const { text } = await call('editWindows', { body: { text: draft.value?.text ?? inForce.text, ...stroke } });
        edit(inForce, text);
        settle(text);
      })
      .catch((error: unknown) => {
        complain(error);
        settle();
      });
  };
  const busy = drawn !== undefined && drawn.text === undefined;
  const ahead = busy || (!pools.isCurrent && drawn?.text === (mine?.text ?? inForce.text)) ? drawn : undefined;

  const show = (all: Pool[]): VNode => {
    const pool = all.find((each) => (wanted === null ? each.agents > 0 : (each.pool ?? '') === wanted)) ?? all[0]!;
    const windows = (ahead?.pool === pool.pool && ahead.windows) || pool.windows;
    return (
      <>
        <Choice
          label="Pool"
          options={all.map((each) => [each.pool, each.pool ?? 'Default'])}
          value={pool.pool}
          onChange={(name) => goTo(linkTo('windows', { pool: name ?? '' }))}
        />
        <PoolWeek pool={pool} windows={windows} onDraw={(changed) => draw(pool.pool, changed)} />
        <Proposal inForce={inForce} text={mine?.text ?? inForce.text} pool={pool.pool} />
      </>
    );
  };
  return (
    <>
      {pools.refusal && mine ? (
        <Notice tone="warn">
          <span>
            The week cannot be drawn while your draft has an error. <a href={linkTo('policy')}>Mend it in the text.</a>
          </span>
        </Notice>
      ) : (
        <Loaded live={pools}>{show}</Loaded>
      )}
      {mine && <Review mine={mine} inForce={inForce} busy={busy} />}
    </>
  );
}

function PoolWeek(props: { pool: Pool; windows: Window[]; onDraw: (windows: Window[] | null) => void }): VNode {
  const { pool, agents, timezone, inherited, idle } = props.pool;
  const editable = useMay()('editWindows');
  const [percent, setPercent] = useState<number>();
  const week = useMemo(() => weekOf(props.windows), [props.windows]);
  const lead = [
    pool === null
      ? `For ${countOf(agents, 'PC')} in no pool, and pools without windows of their own.`
      : `${countOf(agents, 'PC')}.`,
    `Open ${formatAmount(week.filter(isOpen).length / 60)} hours a week, in ${timezone ?? "each PC's own"} time.`,
    inherited && 'It follows the default windows.',
  ];
  const actions = (
    <>
      {Object.entries(presets).map(([name, windows]) => (
        <button onClick={() => props.onDraw(windows)}>{name}</button>
      ))}
      {pool !== null && !inherited && <button onClick={() => props.onDraw(null)}>As default</button>}
    </>
  );
  return (
    <Card title={pool ?? 'Default'} lead={lead.filter(Boolean).join(' ')} actions={editable && actions}>
      <WeekGrid
        week={week}
        idle={idle}
        brush={percent ? { cores: { percent } } : {}}
        onChange={editable ? (changed) => props.onDraw(windowsOf(changed)) : undefined}
      />
      <div class="toolbar">
        <div class="legend quiet">
          <span>
            <i class="open" /> May work
          </span>
          <span>
            {idle.every((share) => share === null) ? (
              'No idle history yet: PCs report it about twice a day.'
            ) : (
              <>
                In use <i class="heat" /> Idle
              </>
            )}
          </span>
        </div>
        {editable && (
          <Choice
            label="Cores for the time that you draw"
            options={[undefined, 75, 50, 25].map((each) => [each, each ? `${each}%` : 'Usual cores'])}
            value={percent}
            onChange={setPercent}
          />
        )}
      </div>
      {editable && (
        <p id="week-help" class="quiet">
          Drag over closed time to open it, or over open time to close it. By keyboard, arrows move, <kbd>Shift</kbd>{' '}
          selects and <kbd>Space</kbd> opens or closes.
        </p>
      )}
    </Card>
  );
}
