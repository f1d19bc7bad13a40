/** What upstream's CLI takes from its workspace. pawl takes it from the request, or else finds it in the cluster. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { dig, type JsonObject, type KubeObject } from '../../../kube/objects.js';
import type { ConfigMap } from '../../../kube/types.js';
import { SERVICE } from '../../../kube/types.js';
import { idKeyConfigOf } from '../cluster/attestation.js';
import type { JoinSnapshot } from '../cluster/join-config.js';
import { SYSTEM } from '../cluster/node-version.js';
import type { ClusterValue } from '../helm/template.js';
import type { Infrastructure, Service } from '../input.js';
import { upstreamCommand } from '../upstream-cli.js';

export interface ValueSources {
  version: string;
  infrastructure: Infrastructure;
  /** The values of each release's deployed revision. */
  stored: Partial<Record<Service, JsonObject>>;
  variant: string | undefined;
  joinConfig: ConfigMap | undefined;
  /** In the format of `version`. */
  join: JoinSnapshot | undefined;
  dnsAddress: string | undefined;
}

const DNS_SERVICE = { ...SERVICE, namespace: SYSTEM, name: 'kube-dns' };
const FROM_TERRAFORM: ClusterValue[] = [
  'uid',
  'name',
  'clusterEndpoint',
  'inClusterEndpoint',
  'ipCidrNode',
  'ipCidrPod',
];

export async function readDnsAddress(kube: KubeClient): Promise<string | undefined> {
  return (await kube.get<KubeObject & { spec: { clusterIP?: string } }>(DNS_SERVICE))?.spec.clusterIP;
}

export function storedUid(stored: ValueSources['stored']): unknown {
  return dig(stored, 'constellation-operators', 'constellation-operator', 'constellationUID');
}

/** Refuses where neither the request nor the cluster has it. */
export function clusterValueOf(name: ClusterValue, sources: ValueSources): string {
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

function candidatesOf(name: ClusterValue, { infrastructure, stored, ...live }: ValueSources): unknown[] {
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
