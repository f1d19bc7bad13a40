import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { dig, type JsonObject } from '../../../lib/json.js';
import { CLOUDS, type Cloud, type UpgradeConstellationInput } from '../input.js';
import { type NodeSummary, SYSTEM } from './node-version.js';

/** What selects an image. Each is absent where neither the input nor the cluster says. */
export interface Platform {
  cloud?: Cloud | undefined;
  region?: string | undefined;
  variant?: string | undefined;
  marketplace?: boolean | undefined;
}

const SCHEMES = new Map<string, Cloud>([
  ['aws', 'aws'],
  ['azure', 'azure'],
  ['gce', 'gcp'],
  ['openstack', 'openstack'],
  ['qemu', 'qemu'],
]);

const INTERNAL_CONFIG = { ...CONFIG_MAP, namespace: SYSTEM, name: 'internal-config' };
const FIRST_VARIANTS: Partial<Record<Cloud, string>> = { aws: 'aws-nitro-tpm', gcp: 'gcp-sev-es', qemu: 'qemu-vtpm' };

/** Refuses an input that contradicts the cluster, as another cluster's configuration would. */
export function platformOf(
  input: Pick<UpgradeConstellationInput, 'provider' | 'region' | 'attestationVariant' | 'useMarketplaceImage'>,
  nodes: NodeSummary[],
  serviceValues: JsonObject | undefined,
): Platform {
  const csp = String(dig(serviceValues, 'join-service', 'csp')).toLowerCase();
  const seen = nodes.map(cloudOf).find(Boolean) ?? CLOUDS.find((each) => each === csp);
  const cloud = agreed('provider', input.provider, seen);
  const stored = dig(serviceValues, 'join-service', 'attestationVariant');
  const variant = (typeof stored === 'string' && stored) || undefined;
  return {
    cloud,
    region: cloud === 'aws' ? agreed('region', input.region, nodes.map(regionOf).find(Boolean)) : undefined,
    variant: agreed('attestation variant', input.attestationVariant, variant),
    marketplace: input.useMarketplaceImage,
  };
}

function agreed<T extends string>(what: string, asked: T | undefined, seen: T | undefined): T | undefined {
  if (!asked || !seen || asked === seen) return asked ?? seen;
  const text = say`The request is for the ${{ setting: what }} ${{ asked }}, but the cluster's is ${{ found: seen }}.`;
  throw refusal('platform/differs', text, 'Check that the configuration and the kubeconfig are of the same cluster.');
}

function cloudOf({ providerId }: NodeSummary): Cloud | undefined {
  return SCHEMES.get(providerId.split('://')[0] ?? '');
}

function regionOf({ region, providerId }: NodeSummary): string | undefined {
  return region || /^aws:\/\/\/([a-z]+(?:-[a-z]+)+-\d+)[a-z]\//.exec(providerId)?.[1];
}

/** v2.6 has no word for the variant. Only Azure had two, and its bootstrapper noted which. */
export async function impliedVariant(kube: KubeClient, cloud: Cloud | undefined): Promise<string | undefined> {
  if (cloud !== 'azure') return cloud && FIRST_VARIANTS[cloud];
  const confidential = (await kube.get<ConfigMap>(INTERNAL_CONFIG))?.data?.azureCVM !== 'false';
  return confidential ? 'azure-sev-snp' : 'azure-trustedlaunch';
}
