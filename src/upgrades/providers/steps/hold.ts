import type { StepResult } from '../../../api/activities.js';
import { formatDuration } from '../../../api/duration.js';
import { reason, say } from '../../../api/reasons.js';
import { describeRolledMachines } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import { statusesOf } from '../../../kube/readiness.js';
import { isPast } from '../../../kube/watch/look.js';
import { pinnedAt } from '../../../run/plan/pin.js';
import { DONE, done, waiting } from '../../../run/step-result.js';
import { awaitRollout, readControllers } from '../install/verify/rollout.js';
import { type Context, finalInstallations } from '../pinned.js';
import { readRolledMachines } from './rolled-machines.js';

const HEALTHY = /^healthy (\d+) (\d+)$/;

/** Done once the providers have been healthy, with no restart, for the whole time. Then reports Machines that rolled. */
export async function holdHealth(
  context: Context,
  { holdMs, after }: { holdMs: number; after?: number },
): Promise<StepResult> {
  const hops = context.pinned.hops.slice(0, after === undefined ? undefined : after + 1);
  if (holdMs > 0) {
    const controllers = await readControllers(context.kube, finalInstallations(hops));
    const unhealthy = await awaitRollout(context, controllers);
    if (unhealthy?.state === 'waiting' && HEALTHY.test(context.cursor ?? '')) context.save('');
    if (unhealthy) return unhealthy;

    // A pod that crashes and comes back between two polls shows only in its count of restarts.
    const statuses = (await concurrently(controllers, ({ pods }) => pods())).flat().flatMap(statusesOf);
    const restarts = statuses.reduce((sum, { restartCount = 0 }) => sum + restartCount, 0);
    const [, since, restartsThen] = HEALTHY.exec(context.cursor ?? '') ?? [];
    if (Number(restartsThen) !== restarts) context.save(`healthy ${Date.now()} ${restarts}`);
    if (Number(restartsThen) !== restarts || !isPast(Number(since) + holdMs)) {
      const duration = formatDuration(holdMs);
      return waiting('hold/watching', say`the providers to stay healthy, with no restart, for ${{ duration }}`);
    }
  }
  return after === undefined ? reportRolledMachines(context) : DONE;
}

async function reportRolledMachines({ kube, run }: Context): Promise<StepResult> {
  const start = await pinnedAt(kube, run);
  const rolledMachines = start ? await readRolledMachines(kube, start) : [];
  if (rolledMachines.length === 0) return DONE;
  const facts = { clusters: rolledMachines.map(({ cluster }) => cluster) };
  return {
    ...done([reason('hold/machines-rolled', { message: describeRolledMachines(rolledMachines), facts })]),
    rolledMachines,
  };
}
