/** Turns the values that upstream's loader builds into JSON, with a mark wherever it has used what a cluster knows. */
import type { JsonObject } from '../../../kube/objects.js';
import type { ClusterValue } from '../helm/template.js';
import { childOf, childrenOf } from './go/syntax.js';
import { originOf, Struct, Unknown, type Value } from './go/values.js';

export class UnknownValue extends Error {}

const CLUSTER_VALUES: [origin: RegExp, fact: ClusterValue][] = [
  [/\.UID$/, 'uid'],
  [/^clusterName$|\.Infrastructure\.Name$|\.GetClusterName\(/, 'name'],
  [/^output\.IP$|\.ClusterEndpoint$/, 'clusterEndpoint'],
  [/\.InClusterEndpoint$/, 'inClusterEndpoint'],
  [/\.IPCidrNode$/, 'ipCidrNode'],
  [/\.IPCidrPod$/, 'ipCidrPod'],
  [/\.GetDNSIP\(.*\.String\(\)$/, 'dnsAddress'],
  [/\.AttestationVariant$|(GetVariant\(\)|^attestationVariant)\.String\(\)$/, 'attestationVariant'],
  [/^json\.Marshal\(config\.GetMeasurements\(\)\)$/, 'measurements'],
  [/^json\.Marshal\(config\.GetAttestationConfig\(\)\)$/, 'attestationConfig'],
  [/^json\.Marshal\(Config\)$/, 'idKeyConfig'],
];

/** Secrets, credentials and choices made at the cluster's creation. No release has moved one of them. */
const STORED = [
  /^base64\.StdEncoding\.EncodeToString\((masterSecret(\.Key|\.Salt)?|salt|idFile\.MeasurementSalt)\)$/,
  /^json\.Marshal\(gcpshared\.ServiceAccountKeyFromURI\(/,
  /^openstack\.AccountKeyFromURI\(/,
  /\.GCP\.ProjectID$/,
  /^(json\.Marshal\()?config\.(DeployCSIDriver|EnforcesIDKeyDigest|IDKeyDigests)\(\)/,
];

export function templateOf(value: Value): unknown {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, each]) => [key, templateOf(each)]));
  if (Array.isArray(value)) return value.map(templateOf);
  if (value === null || (typeof value !== 'object' && typeof value !== 'function')) return value;
  const origin = originOf(value);
  if (value instanceof Unknown) {
    const [, fact] = CLUSTER_VALUES.find(([pattern]) => pattern.test(origin)) ?? [];
    if (fact) return { $fact: fact };
    if (STORED.some((pattern) => pattern.test(origin))) return { $stored: {} };
    const [marshalled] = value.args;
    if (origin === 'json.Marshal(cloudConfig)' && marshalled instanceof Struct) return { $stored: fixedIn(marshalled) };
  }
  throw new UnknownValue(`a Helm value is made from ${origin}`);
}

/** The fields that the source itself sets, by their names in JSON. */
function fixedIn({ fields, declared }: Struct): JsonObject {
  const entries = childrenOf(declared?.children.at(-1), 'FieldDecl').flatMap((field) => {
    const value = fields.get(childOf(field, 'FieldName')?.text ?? '');
    const key = /json:"(\w+)/.exec(childOf(field, 'String')?.text ?? '')?.[1];
    return key && value && !(value instanceof Unknown) ? [[key, templateOf(value)]] : [];
  });
  return Object.fromEntries(entries);
}
