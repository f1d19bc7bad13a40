import type { OwnerQuestion } from '../api/activities.js';
import type { Closure } from '../api/window.js';
import { closureOf, sleepFor } from '../run/closure.js';
import { operationOf } from '../upgrades/loaded.js';
import { type Dependencies, onCluster } from './boundary.js';

export function ownerActivities(dependencies: Dependencies) {
  return {
    /** For a run that has no lock yet, and for a fleet. Null where the workload cluster's owner lets a run start. */
    checkOwner: ({ run, type, cluster, namespace, name, window, waitedMs }: OwnerQuestion) =>
      onCluster<(Closure & { waitMs: number }) | null>(
        dependencies,
        { cluster, run },
        async ({ kube }) => {
          const rules = await operationOf(type).readOwnerRules?.(kube, { namespace, name });
          const closure = closureOf(rules, window, Date.now());
          return closure ? { ...closure, waitMs: sleepFor(closure, waitedMs, Date.now()) } : null;
        },
        () => undefined,
      ),
  };
}
