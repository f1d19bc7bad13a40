/** What upstream's CLI takes from its workspace. pawl takes it from the request, or else finds it in the cluster. */
import type { KubeClient } from '../../../kube/client.js';
import { dig, type JsonObject } from '../../../kube/objects.js';
import { SERVICE } from '../../../kube/types.js';
import { idKeyConfigOf } from '../cluster/attestation.js';
import type { ConfigMap, JoinSnapshot } from '../cluster/join-config.js';
import { SYSTEM } from '../cluster/node-version.js';
import type { Fact } from '../helm/template.js';
import type { Infrastructure, Service } from '../input.js';
import { refusal } from '../parts.js';
import { upstreamCommand } from '../upstream-cli.js';

export interface FactSources {
  version: string;
  infrastructure: Infrastructure;
  /** The values of each release's deployed revision. */
  stored: Partial<Record<Service, JsonObject>>;
  variant: string | undefined;
  joinConfig: ConfigMap | undefined;
  /** In the format of `version`. */
  join: JoinSnapshot | undefined;
  dnsAddress: unknown;
}

const DNS_SERVICE = { ...SERVICE, namespace: SYSTEM, name: 'kube-dns' };
const FROM_TERRAFORM: Fact[] = ['uid', 'name', 'clusterEndpoint', 'inClusterEndpoint', 'ipCidrNode', 'ipCidrPod'];

export async function readDnsAddress(kube: KubeClient): Promise<unknown> {
  return dig(await kube.get(DNS_SERVICE), 'spec', 'clusterIP');
}

export function storedUid(stored: FactSources['stored']): unknown {
  return dig(stored, 'constellation-operators', 'constellation-operator', 'constellationUID');
}

/** Refuses by name a fact that nothing tells. */
export function factOf(name: Fact, sources: FactSources): string {
  const found = candidatesOf(name, sources).find((each) => typeof each === 'string' && each !== '');
  if (found) return found as string;
  if (!FROM_TERRAFORM.includes(name)) {
    const where =
      name === 'dnsAddress' ? `the Service ${SYSTEM}/kube-dns` : 'join-config, or give --attestation-variant';
    throw refusal(`Its values need ${name}, which the cluster does not show.`, `Restore ${where}.`);
  }
  throw refusal(
    `Its values need ${name}, an output of Terraform that the cluster does not show.`,
    `Run pawl in the cluster's workspace, or give "infrastructure.${name}" in the request. If the workspace lacks it, first run ${upstreamCommand(sources.version, 'infrastructure', 'certsans')}.`,
  );
}

function candidatesOf(name: Fact, { infrastructure, stored, ...live }: FactSources): unknown[] {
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
