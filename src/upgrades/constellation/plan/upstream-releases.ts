/** What one of upstream's releases asks of a cluster's Helm releases, by the rules of upstream's CLI. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command, option, type Remedy } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { dig, parseJson } from '../../../lib/json.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { type History, readRelease } from '../helm/history.js';
import { withClusterValues, withoutStored } from '../helm/template.js';
import type { Cloud, Service } from '../input.js';
import { chartFolder, type OpenRelease } from '../sources/release.js';
import { upstreamCommand } from '../upstream-cli.js';
import { reaches } from '../versions.js';
import { clusterValueOf, type ValueSources } from './cluster-values.js';
import type { WantedRelease } from './release.js';

export interface UpstreamRequest extends ValueSources {
  cloud?: Cloud;
  /** What the cluster runs once this upgrade is done. */
  kubernetes: string;
  histories: Map<string, History>;
}

/** From here on upstream builds all values afresh, and the CSI drivers are a release of their own. */
const REBUILT = 'v2.10';
const CSI = 'constellation-csi';
const ADDED_LATER: Service[] = ['coredns', CSI, 'aws-load-balancer-controller'];

export async function wantedOfUpstream(
  kube: KubeClient,
  release: OpenRelease,
  request: UpstreamRequest,
): Promise<WantedRelease[]> {
  const { version, cloud, stored, histories } = request;
  if (!cloud)
    throw refusal(
      'constellation/provider-unknown',
      'The cluster does not say what its provider is.',
      'Give "provider" in the request.',
    );
  const conformance = dig(stored.cilium, 'cni', 'chainingMode') === 'portmap';
  const settings = release.settings.filter((each) => each.cloud === cloud && each.conformance === conformance);
  const byHand = advice`Run ${upstreamCommand(version, ['helm'])}.`;
  if (!settings[0])
    throw refusal(
      'constellation/cloud-unsupported',
      say`pawl does not upgrade the services of ${{ version }} on ${{ cloud }}.`,
      byHand,
    );
  const setting = settings.find(({ kubernetes }) => minorOf(kubernetes) === minorOf(request.kubernetes));
  const hasCsi = await usesCsi(kube, request, cloud);

  const listed = (setting ?? settings[0]).releases.filter(({ name }) => name !== CSI || hasCsi);
  return listed.map(({ name, values: template }) => ({
    name,
    chart: chartFolder(release.folder, name),
    destructive: name === 'cert-manager',
    installs: ADDED_LATER.includes(name),
    freesJoinConfig: reaches(version, '2.11'),
    ...skipsMinorsOf(name, version),
    values() {
      if (!setting) {
        throw refusal(
          'constellation/kubernetes-unsupported',
          say`${{ version }} does not support Kubernetes ${{ kubernetes: request.kubernetes }}.`,
          advice`Ask also for one of ${settings.map(({ kubernetes }) => kubernetes).join(', ')}, with ${option('kubernetesVersion')}.`,
        );
      }
      if (name === 'constellation-services' && histories.has(name)) assertCarriesOver(request, byHand);
      const values = withClusterValues(template, (fact) => clusterValueOf(fact, request));
      return reaches(version, REBUILT) ? { values, replacesValues: true } : { values: withoutStored(values) };
    },
  }));
}

function skipsMinorsOf(name: Service, version: string): Pick<WantedRelease, 'skipsMinors'> {
  if (name === 'cilium' || name === 'cert-manager') return { skipsMinors: 'take' };
  if (name !== 'aws-load-balancer-controller') return {};
  const [iam, helm] = [command`constellation iam upgrade apply`, upstreamCommand(version, ['helm'], { force: true })];
  return { skipsMinors: { byHand: advice`To have it, run \`${iam}\`, and then ${helm}.` } };
}

/** The last services from before the split say so, even where a run that was cut short has replaced their values. */
async function usesCsi(kube: KubeClient, { version, histories }: UpstreamRequest, cloud: Cloud): Promise<boolean> {
  const own = histories.get(CSI);
  if (own) return own.latest.status !== 'uninstalled';
  if (minorOf(version) !== REBUILT) return false;
  for (const revision of histories.get('constellation-services')?.revisions ?? []) {
    const { chart, config } = await readRelease(kube, revision);
    if (!reaches(chart.metadata.version, REBUILT)) return dig(config, cloud, 'deployCSIDriver') === true;
  }
  return false;
}

/** Refuses the two steps that need something which neither the source nor the cluster has. */
function assertCarriesOver({ version, stored, variant, join }: UpstreamRequest, byHand: Remedy): void {
  const azure = parseJson(String(dig(stored['constellation-services'], 'ccm', 'Azure', 'azureConfig')));
  if (reaches(version, REBUILT) && dig(azure, 'aadClientSecret')) {
    throw refusal(
      'constellation/azure-client-secret',
      say`The services sign in to Azure with a client secret, and ${{ version }} needs a managed identity.`,
      byHand,
    );
  }
  if (reaches(version, '2.14') && variant === 'aws-sev-snp' && !dig(parseJson(join?.text ?? ''), 'amdRootKey')) {
    throw refusal(
      'constellation/aws-attestation-settings',
      say`${{ version }} checks AWS's SEV-SNP reports against firmware versions and a root key that join-config lacks.`,
      advice`Run ${upstreamCommand(version, ['attestationconfig'])}, and then pawl again.`,
    );
  }
}
