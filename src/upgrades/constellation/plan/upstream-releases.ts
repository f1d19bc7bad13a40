/** What one of upstream's releases asks of a cluster's Helm releases, by the rules of upstream's CLI. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command, option, type Remedy } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import type { KubeObject } from '../../../kube/objects.js';
import { SERVICE } from '../../../kube/types.js';
import { dig, parseJson } from '../../../lib/json.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { idKeyConfigOf } from '../cluster/join-config.js';
import { SYSTEM } from '../cluster/node-version.js';
import { readRelease } from '../helm/history.js';
import { type ClusterValue, withClusterValues, withoutStored } from '../helm/template.js';
import type { Cloud, Infrastructure, Service } from '../input.js';
import { chartFolder, type OpenRelease } from '../sources/release.js';
import { upstreamCommand } from '../upstream-cli.js';
import { reaches } from '../versions.js';
import { type ClusterState, storedUid } from './cluster-state.js';
import type { WantedRelease } from './release.js';

export interface ServicesRequest {
  version: string;
  /** What the cluster runs once this upgrade is done. */
  kubernetes: string;
  infrastructure: Infrastructure;
  /** Where the request names one. */
  variant: string | undefined;
}

/** `join` is in the format of `version`. */
interface UpstreamRequest extends ServicesRequest, Pick<ClusterState, 'histories' | 'stored' | 'joinConfig' | 'join'> {
  cloud?: Cloud;
  dnsAddress: string | undefined;
}

/** From here on upstream builds all values afresh, and the CSI drivers are a release of their own. */
const REBUILT = 'v2.10';
const CSI = 'constellation-csi';
const ADDED_LATER: Service[] = ['coredns', CSI, 'aws-load-balancer-controller'];

const DNS_SERVICE = { ...SERVICE, namespace: SYSTEM, name: 'kube-dns' };
const FROM_TERRAFORM: ClusterValue[] = [
  'uid',
  'name',
  'clusterEndpoint',
  'inClusterEndpoint',
  'ipCidrNode',
  'ipCidrPod',
];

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

export async function readDnsAddress(kube: KubeClient): Promise<string | undefined> {
  return (await kube.get<KubeObject & { spec: { clusterIP?: string } }>(DNS_SERVICE))?.spec.clusterIP;
}

/** Upstream's CLI has these in its workspace. Refuses where neither the request nor the cluster has it. */
function clusterValueOf(name: ClusterValue, sources: UpstreamRequest): string {
  const found = candidatesOf(name, sources).find((each) => typeof each === 'string' && each !== '');
  if (found) return found as string;
  if (FROM_TERRAFORM.includes(name)) {
    throw refusal(
      'constellation/terraform-output-missing',
      say`Its values need ${{ value: name }}, an output of Terraform that the cluster does not show.`,
      advice`Run pawl in the cluster's workspace, or give "infrastructure.${name}" in the request. If the workspace lacks it, first run ${upstreamCommand(sources.version, ['infrastructure', 'certsans'])}.`,
    );
  }
  const where =
    name === 'dnsAddress'
      ? `the Service ${SYSTEM}/kube-dns`
      : advice`join-config, or give ${option('attestationVariant')}`;
  const text = say`Its values need ${{ value: name }}, which the cluster does not show.`;
  throw refusal('constellation/value-missing', text, advice`Restore ${where}.`);
}

function candidatesOf(name: ClusterValue, { infrastructure, stored, ...live }: UpstreamRequest): unknown[] {
  const cilium = (...path: (string | number)[]) => dig(stored.cilium, ...path);
  const services = (...path: string[]) => dig(stored['constellation-services'], ...path);
  switch (name) {
    case 'uid':
      return [infrastructure.uid, storedUid(stored)];
    case 'name':
      return [infrastructure.name, dig(stored['aws-load-balancer-controller'], 'clusterName')];
    case 'clusterEndpoint':
      return [infrastructure.clusterEndpoint, services('konnectivity', 'loadBalancerIP')];
    case 'inClusterEndpoint':
      return [infrastructure.inClusterEndpoint, cilium('k8sServiceHost')];
    case 'ipCidrNode':
      return [
        infrastructure.ipCidrNode,
        cilium('encryption', 'strictMode', 'nodeCIDRList', 0),
        cilium('ipMasqAgent', 'config', 'nonMasqueradeCIDRs', 0),
      ];
    case 'ipCidrPod':
      return [infrastructure.ipCidrPod, services('ccm', 'GCP', 'subnetworkPodCIDR')];
    case 'dnsAddress':
      return [live.dnsAddress];
    case 'attestationVariant':
      return [live.variant];
    case 'measurements':
    case 'attestationConfig':
      return [live.join?.text];
    case 'idKeyConfig':
      return [idKeyConfigOf(live.joinConfig)];
  }
}
