import type { RunType } from '../api/run.js';
import type { Operation } from '../run/operation.js';
import { closingActivities } from './closing.js';
import { constellation, constellationActivities } from './constellation.js';
import type { Dependencies, Domain } from './dependencies.js';
import { openingActivities } from './opening.js';
import { providers, surveyActivities } from './providers.js';
import { serviceActivities } from './service.js';
import { stepActivity } from './step.js';
import { workload, workloadActivities } from './workload.js';

const DOMAINS: Domain[] = [providers, workload, constellation];

export function createActivities(dependencies: Dependencies, domains = DOMAINS) {
  const operations = domains.flatMap((domain) => domain.operations);
  const operationOf = (type: RunType): Operation => {
    const operation = operations.find((each) => each.type === type);
    if (!operation) throw new Error(`This worker does not know the workflow type ${type}; upgrade it.`);
    return operation;
  };
  const steps = domains.flatMap((domain) => Object.entries(domain.steps));
  return {
    ...Object.fromEntries(steps.map(([name, step]) => [name, stepActivity(dependencies, step)])),
    ...openingActivities(dependencies, operationOf),
    ...closingActivities(dependencies, operationOf),
    ...surveyActivities(dependencies),
    ...constellationActivities(dependencies),
    ...workloadActivities(dependencies),
    ...serviceActivities(dependencies, operationOf),
  };
}

export type Activities = ReturnType<typeof createActivities>;
