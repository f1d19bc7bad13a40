/** Terraform and IAM stay with upstream's CLI. These checks say so, and look for their traces in the cluster. */

import { listed } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { dig, nameOf } from '../../../kube/objects.js';
import { SERVICE } from '../../../kube/types.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { failure, warning } from '../../checks.js';
import type { Cloud, Infrastructure } from '../input.js';
import { storedUid } from '../plan/facts.js';
import type { Survey } from '../plan/survey.js';
import { readCertSans } from '../steps/kubeadm.js';
import { upstreamCommand } from '../upstream-cli.js';
import { reaches } from '../versions.js';

export const INFRASTRUCTURE = 'infrastructure';

/** The minors whose services need more of the cloud than those before. */
const NEW_PERMISSIONS: Partial<Record<Cloud, string[]>> = { aws: ['v2.10', 'v2.21'], gcp: ['v2.23'] };

/** `target` is the version that the services go to, if they change. */
export async function infrastructureChecks(
  kube: KubeClient,
  { stored, servicesVersion = '', platform: { cloud } }: Survey,
  { uid, apiServerCertSANs = [] }: Infrastructure,
  target: string | undefined,
): Promise<Check[]> {
  const own = storedUid(stored);
  if (uid && own && uid !== own) {
    const message = `The request is for the cluster with the id ${uid}, but this one's is ${own}.`;
    return [failure('platform', message, 'Check that the workspace and the kubeconfig are of the same cluster.')];
  }
  // Upstream's upgrades have run Terraform since v2.8.
  if (!target || !reaches(target, '2.8')) return [];
  const terraform = upstreamCommand(target, 'infrastructure', 'certsans');
  const minor = minorOf(target);
  const isNewMinor = minor !== minorOf(servicesVersion);
  const checks = [
    warning(
      INFRASTRUCTURE,
      reaches(target, '2.11')
        ? `pawl runs no Terraform. The cloud's resources must be those of ${target} first: run ${terraform}.`
        : `pawl runs no Terraform, so the cloud's resources stay as they are. To update them, run ${terraform} afterwards.`,
    ),
  ];
  if (isNewMinor && cloud && NEW_PERMISSIONS[cloud]?.includes(minor)) {
    const message = `${target} needs more permissions on ${cloud}, which pawl cannot see. First run \`constellation iam upgrade apply\` with upstream's CLI ${target}.`;
    checks.push(warning(INFRASTRUCTURE, message));
  }
  const present = apiServerCertSANs.length > 0 ? await readCertSans(kube) : [];
  const missing = apiServerCertSANs.filter((name) => !present.includes(name));
  if (missing.length > 0) {
    const message = `Terraform gave the API server names that kubeadm's configuration lacks: ${listed(missing)}.`;
    checks.push(failure(INFRASTRUCTURE, message, `Run ${terraform}.`));
  }
  if (isNewMinor && cloud === 'azure' && minor === 'v2.19') checks.push(...(await loadBalancerChecks(kube)));
  return checks;
}

async function loadBalancerChecks(kube: KubeClient): Promise<Check[]> {
  const balanced = (await kube.list(SERVICE)).filter((each) => dig(each, 'spec', 'type') === 'LoadBalancer');
  if (balanced.length === 0) return [];
  const message = `On Azure, v2.19 moves to another load balancer, and leaves these behind: ${listed(balanced.map(nameOf))}.`;
  return [failure(INFRASTRUCTURE, message, 'Delete them before the upgrade, and apply them again afterwards.')];
}
