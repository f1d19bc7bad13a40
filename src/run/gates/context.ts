import { refusal } from '../../api/errors.js';
import type { GateSubject } from '../../api/gates.js';
import { type Sentence, say } from '../../api/reasons.js';
import type { Redactor } from '../../api/redactor.js';
import { didYouMean } from '../../api/suggest.js';
import type { Clusters } from '../../config/clusters.js';
import type { Gate } from '../../config/gates.js';
import type { StepContext } from '../operation.js';

/** All that it takes to check a gate's definition. */
export interface GateContext {
  clusters: Clusters;
  subject: GateSubject;
  redactor: Redactor;
  signal: AbortSignal;
}

/** All that it takes to ask a gate. */
export interface AskContext extends GateContext, Pick<StepContext<unknown>, 'cursor' | 'save' | 'resumedFrom'> {
  /** Unique in the run, for a gate that is asked at several points. */
  stepId: string;
  /** Throws once this attempt may no longer write. */
  guard(): Promise<void>;
}

/** `gate "NAME"`, as messages have it. */
export function gateOf({ subject }: Pick<GateContext, 'subject'>): Sentence {
  return say`gate "${{ gate: subject.gate }}"`;
}

/** Read at each use and never saved with the plan, so that a gate which is itself at fault can be corrected and the run resumed. */
export function definitionOf({ clusters, subject }: GateContext): Gate {
  const { gates = {} } = clusters.config;
  const gate = Object.hasOwn(gates, subject.gate) && gates[subject.gate];
  if (gate) return gate;
  const names = Object.keys(gates).sort();
  const others = names.length > 0 ? `, or name one of: ${names.join(', ')}` : '';
  throw refusal(
    'gate/undefined',
    say`The worker's configuration defines no gate "${{ gate: subject.gate }}".`,
    didYouMean(subject.gate, names) ?? `Define it under "gates" in the file that PAWL_CONFIG names${others}.`,
  );
}
