import type * as banner from '../upgrades/banner/operations.js';
import { type Carried, runUpgrade } from './run/run.js';
import type { StepOf } from './run/runbook.js';

const steps = (): StepOf<typeof banner.steps>[] => [
  { id: 'write', activity: 'writeBanner', title: 'Write the banner' },
];

export function setBanner(input: unknown, carried?: Carried) {
  return runUpgrade({ noun: 'banner', steps, undoSteps: () => [] }, input, carried);
}
