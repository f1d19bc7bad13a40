import type { UndoQuestion } from '../../api/activities.js';
import type { ProvidersUndo } from './input.js';

const BEFORE_PROVIDERS = ['pullImages', 'noteIssuers', 'migrateCertManager', 'gateIssuers', 'reviveProviders'];

/** What turning back takes while no release is half replaced. It needs no cluster, so workflows can ask it. */
export function undoBeforeInstalling({ mode, step, atSafePoint }: UndoQuestion): ProvidersUndo | undefined {
  const { activity, begun } = step;
  if (BEFORE_PROVIDERS.includes(activity) || step.id === 'withdraw') return {};
  const hop = (step.args as { hop?: number } | undefined)?.hop;
  if (hop === undefined) return atSafePoint && activity.endsWith('CertManager') ? {} : undefined;
  // A rollback from a later hop has the earlier ones to take back.
  if (hop > 0 && mode === 'rollback') return undefined;
  if (activity === 'scaleDown' && begun) return { scaleUp: hop };
  return atSafePoint || activity === 'pauseClusters' || activity === 'scaleDown' ? {} : undefined;
}
