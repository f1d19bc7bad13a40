import type { StepResult } from '../../../api/activities.js';
import { concurrently } from '../../../kube/concurrently.js';
import { unlessRejected } from '../../../kube/errors.js';
import { podsOf, statusesOf } from '../../../kube/readiness.js';
import { LEASE, type Lease } from '../../../kube/types.js';
import { isPast } from '../../../kube/watch/look.js';
import type { Pod } from '../../../kube/workloads.js';
import { slot } from '../../../run/memory.js';
import { DONE } from '../../../run/step-result.js';
import { probeIssuing } from '../cert-manager/probe.js';
import { converge } from '../install/converge.js';
import { crdsOf, deploymentsOf } from '../install/installation.js';
import { migrate } from '../install/migrate.js';
import { prune } from '../install/prune.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { awaitControllers, checkInstalled } from '../install/verify/rollout.js';
import { type Context, certManagerOf } from '../pinned.js';

/** Once cert-manager has been seen installed, waiting for the certificate does not read it all again. */
const seen = slot('call', () => ({ installed: false }));

export function migrateCertManager(context: Context): Promise<StepResult> {
  return migrate(context, crdsOf(certManagerOf(context.pinned)));
}

/** In place: its Deployments roll, so its webhook keeps answering. */
export function installCertManager(context: Context): Promise<StepResult> {
  return converge(context, certManagerOf(context.pinned));
}

export async function verifyCertManager(context: Context): Promise<StepResult> {
  if (!context.memory.get(seen).installed) {
    const unfinished = await awaitControllers(context, certManagerOf(context.pinned));
    // If that is refused, the new pod just takes longer.
    if (unfinished?.state === 'waiting') await unlessRejected(speedUpElections(context));
    if (unfinished) return unfinished;
    // The test certificate is about to be written, so a sleeping step would read everything in vain.
    if (context.pinned.provesIssuing && context.cursor === undefined) await context.writer.guard();
    const result = await checkInstalled(context, certManagerOf(context.pinned));
    if (result.state !== 'installed') return result;
    // Only now, since the old pods needed it until they went.
    await concurrently(certManagerOf(context.pinned), (each) => prune(context, each, each.dropped));
    context.memory.get(seen).installed = true;
    if (context.cursor === undefined) context.save('installed');
  }
  return context.pinned.provesIssuing ? probeIssuing(context) : DONE;
}

/** By the label `app.kubernetes.io/component`. */
const LEASES: Record<string, string> = {
  controller: 'cert-manager-controller',
  cainjector: 'cert-manager-cainjector-leader-election',
};

/** A pod that is still starting up has yet to look for the first time. */
const GRACE_MS = 2000;

/**
 * cert-manager gives up its Lease as it ends, but a new pod that has found it taken looks again only after 15 to 33 s.
 * Such a pod does nothing and answers no webhook, so it is replaced, and its successor looks at once.
 */
async function speedUpElections({ kube, writer, pinned }: Context): Promise<void> {
  const deployments = pinned.ignoresLeaders ? [] : deploymentsOf(certManagerOf(pinned));
  const namespaces = new Set(deployments.flatMap((each) => leaseNamespaceOf(each) ?? []));
  const leases = (await concurrently(namespaces, (namespace) => kube.list<Lease>(LEASE, { namespace }))).flat();
  await concurrently(deployments, async (deployment) => {
    const name = LEASES[deployment.metadata.labels?.['app.kubernetes.io/component'] ?? ''];
    const namespace = leaseNamespaceOf(deployment);
    const lease = leases.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
    if (!lease || lease.spec?.holderIdentity) return;
    const idle = (await podsOf(kube, deployment)).find((pod) => hasMissed(pod, lease, Date.now()));
    if (idle) await writer.delete(idle);
  });
}

/** Whether the pod was running before the Lease was given up, and has not taken it since. Pure. */
function hasMissed(pod: Pod, { spec: lease = {} }: Lease, now: number): boolean {
  const releasedAt = Date.parse(`${lease.renewTime}`);
  if (lease.holderIdentity || pod.metadata.deletionTimestamp || !isPast(releasedAt + GRACE_MS, now)) return false;
  const starts = statusesOf(pod).map(({ state }) => Date.parse(`${state?.running?.startedAt}`));
  return starts.length > 0 && starts.every((startedAt) => startedAt <= releasedAt);
}
