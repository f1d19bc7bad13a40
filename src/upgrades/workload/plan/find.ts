import { type Refusal, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { didYouMean } from '../../../api/suggest.js';
import { nameOf } from '../../../kube/objects.js';
import type { Round } from '../../../run/plan/shared-reads.js';
import { observeAmong } from '../cluster/among.js';
import type { Observed } from '../cluster/group.js';
import type { Kinds } from '../cluster/kinds.js';
import { observe } from '../cluster/observe.js';
import type { UpgradeWorkloadClusterInput as Input } from '../input.js';

export function whyNotUpgradable({ cluster, groups: [first] }: Observed, needsVersion: boolean): Refusal | undefined {
  const object = nameOf(cluster);
  if (cluster.metadata.deletionTimestamp)
    return refusal('workload-cluster/deleting', say`${{ object }} is being deleted.`, 'Leave it.');
  if (first?.role !== 'controlPlane') {
    const text = say`${{ object }} has no control plane object.`;
    return refusal('workload-cluster/no-control-plane', text, 'Check its spec.controlPlaneRef.');
  }
  if (first.version || !needsVersion) return undefined;
  const text = say`${{ object: first.name }} has no spec.version.`;
  return refusal('workload-cluster/no-version', text, "Upgrade it with its provider's own tools.");
}

export async function noSuchCluster(kinds: Kinds, namespace: string | undefined, name: string): Promise<Refusal> {
  const { items } = await kinds.kube.page(kinds.core('Cluster'), { namespace, metadataOnly: true });
  const known = items.map(({ metadata }) => metadata.name);
  const others = known.length > 0 ? `That namespace has: ${known.slice(0, 20).join(', ')}.` : 'Check the namespace.';
  const text = say`There is no Cluster ${{ namespace }}/${{ name }}.`;
  return refusal('workload-cluster/not-found', text, didYouMean(name, known) ?? others);
}

export async function observeOrRefuse(
  kinds: Kinds,
  input: Pick<Input, 'namespace' | 'name' | 'version'>,
  round?: Round,
) {
  const shared = round && (await observeAmong(kinds, input, round));
  const observed = shared ?? (await observe(kinds, input, { wholeParts: true }));
  if (!observed) throw await noSuchCluster(kinds, input.namespace, input.name);
  const fault = whyNotUpgradable(observed, Boolean(input.version));
  if (fault) throw fault;
  return observed;
}
