import { ROUTE_READS } from '../fleet/route/read.js';
import { passGate } from '../run/gates/gate.js';
import type { OneShot } from '../upgrades/kind.js';
import { ONE_SHOTS, STEPS } from '../upgrades/loaded.js';
import type { Dependencies } from './boundary.js';
import { closingActivities } from './closing.js';
import { fleetActivities } from './fleet.js';
import { beforeSteps, openingActivities } from './opening.js';
import { ownerActivities } from './owner.js';
import { readingActivities } from './reading.js';
import { serviceActivities } from './service.js';
import { watchActivity } from './sleep.js';
import { stepActivity } from './step.js';

export function createActivities(dependencies: Dependencies) {
  const steps = STEPS.map(([name, step]) => [name, stepActivity(dependencies, step)] as const);
  const oneShots = [...ONE_SHOTS, ...Object.entries<OneShot>(ROUTE_READS)].map(
    ([name, { input: schema, run }]) =>
      [name, (input: unknown) => beforeSteps(dependencies, { schema, input }, run)] as const,
  );
  return {
    ...Object.fromEntries(steps),
    passGate: stepActivity(dependencies, passGate),
    watchStep: watchActivity(dependencies, { ...Object.fromEntries(STEPS), passGate }),
    ...Object.fromEntries(oneShots),
    ...openingActivities(dependencies),
    ...closingActivities(dependencies),
    ...fleetActivities(dependencies),
    ...ownerActivities(dependencies),
    ...readingActivities(dependencies),
    ...serviceActivities(dependencies),
  };
}

export type Activities = ReturnType<typeof createActivities>;
