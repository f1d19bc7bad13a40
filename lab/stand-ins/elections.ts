import { dig, type KubeObject } from '../../src/kube/objects.js';
import { LEASE } from '../../src/kube/types.js';
import { ignoreGone, type Reconciler, settleAll } from '../reconciler.js';
import type { Informer } from '../watch.js';
import { watchedSet } from './switches.js';
import { flagOf, type Pod, type World } from './world.js';

const ELECTION = 'lab/election';

/**
 * Stands in for leader election, in each pod that has `--leader-elect` or `--leader-election-namespace`. As with the
 * real providers, a pod is Ready before it leads, and one that ends leaves its name in the Lease until that runs out.
 */
export class Elections {
  /** From when a leader has ended until another takes its Lease. The real ones take 15 s, and kubeadm's 60 s. */
  leaseMs = 100;
  /** Images whose pods are Ready but never lead, as when they may not write their Lease. */
  readonly losing = watchedSet<string>(() => this.reconciler.trigger());
  private readonly leases: Informer;
  private readonly endedAt = new Map<string, number>();
  private readonly reconciler: Reconciler;

  constructor(private readonly world: World) {
    this.leases = world.watch(LEASE, { labels: ELECTION });
    this.reconciler = world.reconcile([world.pods, this.leases], () => {
      const standing = world.servingPods({}).filter((pod) => this.stands(pod));
      const candidates = new Map(standing.map((pod) => [JSON.stringify(leaseOf(pod)), pod]));
      return settleAll([...candidates.values()].map((pod) => this.campaign(pod).catch(ignoreGone)));
    });
  }

  private stands(pod: Pod): boolean {
    const { containers } = pod.spec;
    const elects = containers.some(({ args }) =>
      args?.some((arg) => /^--leader-elect(=true$|$|ion-namespace=)/.test(arg)),
    );
    return elects && !containers.some(({ image }) => this.losing.has(image));
  }

  private async campaign(pod: Pod): Promise<void> {
    const metadata = { ...leaseOf(pod), labels: { [ELECTION]: '' } };
    const lease = this.leases.get(metadata.name, metadata.namespace);
    if (lease && this.isHeld(lease)) return;
    const spec = { holderIdentity: identityOf(pod), renewTime: new Date().toISOString().replace('Z', '000Z') };
    const { kube } = this.world;
    const options = { fieldManager: 'manager' };
    if (lease) this.leases.observe(await kube.replace({ ...lease, spec }, options));
    else await kube.create({ ...LEASE, metadata, spec }, options);
  }

  private isHeld(lease: KubeObject): boolean {
    const holder = String(dig(lease, 'spec', 'holderIdentity') ?? '');
    if (!holder) return false;
    if (this.world.pods.list().some((pod) => identityOf(pod) === holder)) return true;
    if (!this.endedAt.has(holder)) this.endedAt.set(holder, Date.now());
    const runsOut = (this.endedAt.get(holder) ?? 0) + this.leaseMs;
    if (Date.now() >= runsOut) return false;
    this.reconciler.triggerAt(runsOut);
    return true;
  }
}

/** One for each Deployment, whose name a pod's has before two random parts. */
function leaseOf(pod: Pod) {
  const namespace = flagOf(pod, '--leader-election-namespace') ?? pod.metadata.namespace;
  return { namespace, name: `${pod.metadata.name.replace(/(-[a-z0-9]+){2}$/, '')}-leader-election` };
}

/** Each start of a container has its own. */
function identityOf(pod: Pod): string {
  return `${pod.metadata.name}_${dig(pod, 'status', 'containerStatuses', 0, 'state', 'running', 'startedAt')}`;
}
