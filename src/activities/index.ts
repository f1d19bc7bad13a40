import { migrated } from '../api/migration.js';
import { passGate } from '../run/gates/step.js';
import { ONE_SHOTS, STEPS } from '../upgrades/loaded.js';
import { approvalActivities } from './approvals.js';
import { closingActivities } from './closing.js';
import type { Dependencies } from './dependencies.js';
import { fleetActivities } from './fleet.js';
import { fleetRecordActivities } from './fleet-record.js';
import { beforeSteps, openingActivities } from './opening.js';
import { reportActivities } from './report.js';
import { serviceActivities } from './service.js';
import { stepActivity } from './step.js';
import { waveGateActivities } from './wave-gates.js';

/** Temporal retries an activity with the argument that it stored, which an earlier release may have written. */
function migrating<All extends Record<string, (call: never, question: never) => unknown>>(activities: All): All {
  const wrapped = Object.entries(activities).map(([name, run]) => [
    name,
    (call: never, question: never) => run(migrated(call), question),
  ]);
  return Object.fromEntries(wrapped);
}

export function createActivities(dependencies: Dependencies) {
  const steps = STEPS.map(([name, step]) => [name, stepActivity(dependencies, step)] as const);
  const oneShots = ONE_SHOTS.map(
    ([name, { input: schema, run }]) =>
      [name, (input: unknown) => beforeSteps(dependencies, { schema, input }, run)] as const,
  );
  return {
    ...migrating({
      ...Object.fromEntries(steps),
      passGate: stepActivity(dependencies, passGate),
      ...closingActivities(dependencies),
    }),
    ...Object.fromEntries(oneShots),
    ...openingActivities(dependencies),
    ...approvalActivities(dependencies),
    ...fleetActivities(dependencies),
    ...fleetRecordActivities(dependencies),
    ...waveGateActivities(dependencies),
    ...reportActivities(dependencies),
    ...serviceActivities(dependencies),
  };
}

export type Activities = ReturnType<typeof createActivities>;
