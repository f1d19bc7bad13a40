/** A made-up cluster as upstream's CLI and bootstrapper know it, and the Helm values that they would make of that. */
import { isJsonObject, type JsonObject } from '../../src/lib/json.js';
import type { ClusterValue } from '../../src/upgrades/constellation/helm/template.js';
import { mergeValues } from '../../src/upgrades/constellation/helm/values.js';
import type { Cloud, Service } from '../../src/upgrades/constellation/input.js';
import type { Release } from '../../src/upgrades/constellation/sources/release.js';
import { reaches } from '../../src/upgrades/constellation/versions.js';
import { measurementsOf } from './images.js';
import { SALT } from './index.js';

export const INFRASTRUCTURE = {
  uid: 'a1b2c3d4',
  name: 'lab-a1b2c3d4',
  clusterEndpoint: '192.0.2.1',
  inClusterEndpoint: '192.0.2.2',
  ipCidrNode: '192.168.178.0/24',
  ipCidrPod: '10.10.0.0/16',
};
export const MASTER_SECRET = btoa('master-secret-marker-7c1e55a0 32');
export const ID_KEY_DIGESTS = ['ab'.repeat(48)];
export const VARIANTS: Record<Cloud, string> = {
  aws: 'aws-nitro-tpm',
  azure: 'azure-sev-snp',
  gcp: 'gcp-sev-es',
  openstack: 'qemu-vtpm',
  qemu: 'qemu-vtpm',
};

const AZURE_CONFIG = {
  cloud: 'AzurePublicCloud',
  tenantId: 'lab-tenant',
  subscriptionId: 'lab-subscription',
  resourceGroup: 'lab-group',
  location: 'westeurope',
  securityGroupName: 'lab-security-group',
  loadBalancerName: 'lab-balancer',
  loadBalancerSku: 'standard',
  useInstanceMetadata: true,
  vmType: 'vmss',
  useManagedIdentityExtension: true,
  userAssignedIdentityID: 'lab-identity',
};

/** Secrets and first choices, by the last key of their place in the values. */
const CHOSEN: JsonObject = {
  masterSecret: MASTER_SECRET,
  salt: btoa('the salt of the master secret...'),
  measurementSalt: SALT,
  secretData: '{"private_key":"cloud-key-marker-91d2"}',
  projectID: 'lab-project',
  azureConfig: JSON.stringify(AZURE_CONFIG),
  deployCSIDriver: true,
  enforceIdKeyDigest: true,
  idkeydigests: JSON.stringify(ID_KEY_DIGESTS),
};

export interface Workspace {
  cloud: Cloud;
  kubernetes: string;
  /** The image whose measurements the configuration has. */
  image: string;
  dnsAddress: string;
  /** For Azure from v2.8 on: firmware versions and root key. */
  azureAttestation?: JsonObject | undefined;
}

export function attestationConfigOf({ cloud, image, azureAttestation = {} }: Workspace): string {
  const { amdRootKey, ...versions } = azureAttestation;
  const firmwareSignerConfig = { acceptedKeyDigests: ID_KEY_DIGESTS, enforcementPolicy: 'Equal' };
  const azure = cloud === 'azure' && { ...versions, firmwareSignerConfig, amdRootKey };
  return JSON.stringify({ measurements: measurementsOf(image), ...azure });
}

/** The values of a cluster that is created with this release, by Helm release and in order. It asks no cluster. */
export function initialValues(release: Release, workspace: Workspace): Map<Service, JsonObject> {
  const { cloud, kubernetes, image, dnsAddress } = workspace;
  const facts: Record<ClusterValue, string> = {
    ...INFRASTRUCTURE,
    dnsAddress,
    attestationVariant: VARIANTS[cloud],
    measurements: JSON.stringify(measurementsOf(image)),
    attestationConfig: attestationConfigOf(workspace),
    idKeyConfig: JSON.stringify({ idKeyDigests: ID_KEY_DIGESTS, enforcementPolicy: 'StrictChecking' }),
  };
  const fill = (value: unknown, key: string): unknown => {
    if (Array.isArray(value)) return value.map((each) => fill(each, key));
    if (!isJsonObject(value)) return value;
    if (value.$fact) return facts[value.$fact as ClusterValue];
    if (!isJsonObject(value.$stored)) {
      return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, fill(each, name)]));
    }
    return key === 'azureConfig' ? JSON.stringify({ ...AZURE_CONFIG, ...value.$stored }) : CHOSEN[key];
  };
  const setting = release.settings.find((it) => it.cloud === cloud && it.kubernetes === kubernetes && !it.conformance);
  if (!setting) throw new Error(`${release.version} has nothing for Kubernetes ${kubernetes} on ${cloud}.`);
  const added = reaches(release.version, '2.10') ? {} : addedOnTheNode(release.version, workspace);
  return new Map(
    setting.releases.map(({ name, values }) => [name, mergeValues(fill(values, '') as JsonObject, added[name] ?? {})]),
  );
}

/** Before v2.10 the first node installed the charts, and added what its cloud told it. */
function addedOnTheNode(version: string, { cloud, image }: Workspace): Partial<Record<Service, JsonObject>> {
  const { uid, clusterEndpoint, ipCidrPod } = INFRASTRUCTURE;
  const { projectID, secretData, azureConfig } = CHOSEN;
  const { resourceGroup, subscriptionId: subscriptionID, tenantId: tenantID } = AZURE_CONFIG;
  const own: Partial<Record<Cloud, JsonObject>> = {
    gcp: { ccm: { GCP: { projectID, uid, secretData, subnetworkPodCIDR: ipCidrPod } } },
    azure: {
      ccm: { Azure: { azureConfig, subnetworkPodCIDR: ipCidrPod } },
      autoscaler: {
        Azure: { clientID: 'lab-client', clientSecret: 'client-marker-03be', resourceGroup, subscriptionID, tenantID },
      },
    },
  };
  const measurements = !reaches(version, '2.7') && { measurements: JSON.stringify(measurementsOf(image)) };
  return {
    cilium: {
      k8sServiceHost: clusterEndpoint,
      k8sServicePort: '6443',
      ...(cloud === 'gcp' && { ipv4NativeRoutingCIDR: ipCidrPod, strictModeCIDR: ipCidrPod }),
    },
    'constellation-operators': { 'constellation-operator': { constellationUID: uid } },
    'constellation-services': {
      'join-service': { measurementSalt: SALT, ...measurements },
      'verification-service': { loadBalancerIP: clusterEndpoint },
      konnectivity: { loadBalancerIP: clusterEndpoint },
      ...own[cloud],
    },
  };
}
