/** A small upgrade with one step of each sort, and the cluster that it changes. */

export interface Setting {
  /** False where `install` is the point of no return. */
  reversible: boolean;
  onFailure?: 'rollback';
  /** Plants a fault: the runner gets this in place of each event. */
  misread?(event): unknown;
}

export const HEALTHY_OLD = { up: true, version: 'old' };

const step = (id, traits = {}) => ({ id, title: id, activity: id, ...traits });

const FORWARD = [
  step('prepare', { stops: 'anywhere', undo: () => ({}) }),
  step('scale-down', { disruptive: true }),
  step('install', { stops: 'never' }),
  step('watch', { stops: 'anywhere' }),
];

export const runbook = {
  type: 'upgradeProviders',
  noun: 'model',
  steps: () => FORWARD,
  undoSteps: (_brief, { restore }) => (restore ? [step('restore', { stops: 'never' })] : []),
};

export const WRITES = {
  'scale-down': { up: false },
  install: { up: true, version: 'new' },
  restore: HEALTHY_OLD,
};

export function judge(cluster, { reversible }: Setting, { mode, atSafePoint }) {
  if (cluster.version === 'old') return { state: 'allowed', undo: { restore: !cluster.up } };
  if (reversible) return { state: 'allowed', undo: { restore: mode === 'rollback' || !atSafePoint } };
  // Even an abort at a safe point is denied, which is the harder case for the runner.
  return { state: 'denied', reason: 'It is past the point of no return.' };
}

export const SETTINGS: Setting[] = [true, false].flatMap((reversible) => [
  { reversible },
  { reversible, onFailure: 'rollback' },
]);
