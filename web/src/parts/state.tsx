import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { inWords } from '../../../src/run/record/shown.js';
import { pathOf, withQuery } from '../paths.js';

const COLOURS = {
  success: ['done', 'upToDate', 'nothingToDo', 'pass', 'succeeded', 'supported'],
  primary: ['running', 'planning', 'claiming', 'current', 'patchBehind'],
  warning: [
    'awaitingApproval',
    'waitingForWindow',
    'waiting',
    'paused',
    'warn',
    'waived',
    'unchecked',
    'rolledBack',
    'minorBehind',
    'nearEndOfLife',
  ],
  danger: [
    'blocked',
    'refused',
    'failed',
    'unhealthy',
    'fail',
    'unknown',
    'unreachable',
    'terminated',
    'abandoned',
    'pastEndOfLife',
  ],
};

export type Tone = keyof typeof COLOURS | 'secondary';

/** Of a phase, an outcome, a check's level or the state of a step or of a fleet's member. */
export function toneOf(state: string): Tone {
  return (Object.entries(COLOURS).find(([, states]) => states.includes(state))?.[0] as Tone) ?? 'secondary';
}

/** A fill for a picture, in light and dark. */
export const fillOf = (tone: Tone) => `var(--fill-${tone})`;

export function tintOf(state: string): string {
  const colour = toneOf(state);
  return `bg-${colour}-subtle text-${colour}-emphasis border border-${colour}-subtle`;
}

export { inWords };

/** A run whose workflow was terminated still has the phase that it last reported. */
export const stateOfRun = (run: { phase: string; outcome?: string; terminated?: true }) =>
  run.terminated ? 'terminated' : (run.outcome ?? run.phase);

export function State({ is, children = inWords(is) }: { is: string; children?: ReactNode }) {
  return <span className={`badge ${tintOf(is)}`}>{children}</span>;
}

/** With `cluster`, the run is found quickly also where Temporal does not have it. */
export const pageOfRun = ({ run, cluster }: { run: string; cluster?: string }) =>
  withQuery(pathOf('runs', run), { cluster });

export function RunLink(props: { run: string; cluster?: string }) {
  return (
    <Link href={pageOfRun(props)} className="text-nowrap">
      {props.run}
    </Link>
  );
}
