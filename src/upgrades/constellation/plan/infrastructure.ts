/** Terraform and IAM stay with upstream's CLI. These checks say so, and look for their traces in the cluster. */

import { say } from '../../../api/reasons.js';
import { advice, textOf } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { SERVICE } from '../../../kube/types.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { failure, warning } from '../../../run/checks.js';
import type { Cloud, Infrastructure } from '../input.js';
import { readCertSans } from '../steps/kubeadm.js';
import { upstreamCommand } from '../upstream-cli.js';
import { reaches } from '../versions.js';
import { type ClusterState, storedUid } from './cluster-state.js';

/** The minors whose services need more of the cloud than those before. */
const NEW_PERMISSIONS: Partial<Record<Cloud, string[]>> = { aws: ['v2.10', 'v2.21'], gcp: ['v2.23'] };

/** `target` is the version that the services go to, if they change. */
export async function infrastructureChecks(
  kube: KubeClient,
  { stored, servicesVersion = '', platform: { cloud } }: ClusterState,
  { uid, apiServerCertSANs = [] }: Infrastructure,
  target: string | undefined,
): Promise<Check[]> {
  const own = storedUid(stored);
  if (uid && own && uid !== own) {
    const message = say`The request is for the cluster with the id ${{ asked: uid }}, but this one's is ${{ found: String(own) }}.`;
    return [
      failure(
        'platform/other-cluster',
        message,
        'Check that the workspace and the kubeconfig are of the same cluster.',
      ),
    ];
  }
  // Upstream's upgrades have run Terraform since v2.8.
  if (!target || !reaches(target, '2.8')) return [];
  const terraform = upstreamCommand(target, ['infrastructure', 'certsans']);
  const minor = minorOf(target);
  const isNewMinor = minor !== minorOf(servicesVersion);
  // A run's warnings show no remedy, so these name their commands themselves.
  const run = say`run ${{ command: textOf(terraform) }}`;
  const first = say`pawl runs no Terraform. The cloud's resources must be those of ${{ version: target }} first: ${run}.`;
  const after = say`pawl runs no Terraform, so the cloud's resources stay as they are. To update them, ${run} afterwards.`;
  const checks = [
    reaches(target, '2.11')
      ? warning('infrastructure/terraform-first', first)
      : warning('infrastructure/terraform-after', after),
  ];
  if (isNewMinor && cloud && NEW_PERMISSIONS[cloud]?.includes(minor)) {
    const message = say`${{ version: target }} needs more permissions on ${{ cloud }}, which pawl cannot check. First run \`constellation iam upgrade apply\` with upstream's CLI ${target}.`;
    checks.push(warning('infrastructure/permissions', message));
  }
  const present = apiServerCertSANs.length > 0 ? await readCertSans(kube) : [];
  const missing = apiServerCertSANs.filter((name) => !present.includes(name));
  if (missing.length > 0) {
    const message = say`Terraform gave the API server names that kubeadm's configuration lacks: ${{ names: missing }}.`;
    checks.push(failure('infrastructure/cert-sans', message, advice`Run ${terraform}.`));
  }
  if (isNewMinor && cloud === 'azure' && minor === 'v2.19') checks.push(...(await loadBalancerChecks(kube)));
  return checks;
}

async function loadBalancerChecks(kube: KubeClient): Promise<Check[]> {
  const balanced = (await kube.list<KubeObject & { spec: { type?: string } }>(SERVICE)).filter(
    ({ spec }) => spec.type === 'LoadBalancer',
  );
  if (balanced.length === 0) return [];
  const message = say`On Azure, v2.19 moves to another load balancer, and leaves these behind: ${{ objects: balanced.map(nameOf) }}.`;
  return [
    failure(
      'infrastructure/load-balancers',
      message,
      'Delete them before the upgrade, and apply them again afterwards.',
    ),
  ];
}
