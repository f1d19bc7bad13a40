/** What can be planned here, and how a form's text becomes a workflow's input. Pure. */
import type { Row } from './estate/rows.js';

export interface Target {
  type: string;
  label: string;
  kind: Row['kind'];
  /** By their keys in the input. */
  fields: Record<string, { label: string; hint: string; yesOrNo?: true; read?(text: string): unknown }>;
  /** For a form in which no text of `fields` is filled in. */
  otherwise?: object;
}

export const listOf = (text: string) => text.split(/[\s,]+/).filter(Boolean);

export const TARGETS: Target[] = [
  {
    type: 'upgradeProviders',
    label: 'Providers',
    kind: 'management',
    fields: {
      contract: { label: 'Contract', hint: 'current, latest, or one such as v1beta2. Default: current.' },
      providers: {
        label: 'Or versions',
        hint: 'Such as cluster-api:v1.11.1, infrastructure-aws:v2.9.0.',
        read: (text) => Object.fromEntries(listOf(text).map((each) => [each.split(':')[0], each.split(':')[1] ?? ''])),
      },
    },
    otherwise: { contract: 'current' },
  },
  {
    type: 'ensureCertManager',
    label: 'cert-manager',
    kind: 'management',
    fields: { certManagerVersion: { label: 'Version', hint: 'Default: the one that goes with the core provider.' } },
  },
  {
    type: 'upgradeConstellation',
    label: 'Constellation',
    kind: 'management',
    fields: {
      image: { label: 'Node image', hint: 'Such as v2.7.0.' },
      kubernetesVersion: { label: 'Kubernetes version', hint: 'Such as v1.26.2.' },
      microserviceVersion: { label: 'Services', hint: "A release of the worker's catalogue." },
    },
  },
  { type: 'rollbackUpgrade', label: 'Roll back the last provider upgrade', kind: 'management', fields: {} },
  {
    type: 'upgradeWorkloadCluster',
    label: 'Kubernetes and machines',
    kind: 'workload',
    fields: {
      version: { label: 'Kubernetes version', hint: 'v1.33.4, v1.33, next-minor or latest-patch (the default).' },
      image: { label: 'Machine image', hint: 'With {version} in it, it serves every hop.' },
      class: { label: 'ClusterClass', hint: 'Another class to move to.' },
      coreDNS: { label: 'CoreDNS', hint: "A version, or kubeadm for the target's own." },
      workersSkipMinors: {
        label: 'Workers skip minors',
        hint: 'Fewer rollouts, but workers can neither scale up nor heal meanwhile.',
        yesOrNo: true,
        read: (text) => text === 'yes',
      },
      repair: {
        label: 'Repair',
        hint: 'Drop removed flags, and move the version in boot files.',
        yesOrNo: true,
        read: (text) => text === 'yes',
      },
    },
    otherwise: { version: 'latest-patch' },
  },
];

/** The fields of a type's form, by their keys in the input. None for a type that cannot be planned here. */
export function fieldsOf(type: string | undefined): Target['fields'] {
  const target = TARGETS.find((each) => each.type === type);
  const waive = { label: 'Checks to waive', hint: 'Names of failed checks. The record keeps them.' };
  return target ? { ...target.fields, waive } : {};
}

/** `key` is a row's. */
export function inputOf({ kind, fields, otherwise }: Target, key: string, form: URLSearchParams): object {
  const given = Object.entries(fields).flatMap(([field, { read = String }]) => {
    const text = form.get(field);
    return text ? [[field, read(text)]] : [];
  });
  const [, cluster = key, namespace, name] = (kind === 'workload' && /^(.+)\/([^/]+)\/([^/]+)$/.exec(key)) || [];
  const waive = listOf(form.get('waive') ?? '');
  const target = {
    ...(given.every(([, value]) => typeof value === 'boolean') && otherwise),
    ...Object.fromEntries(given),
  };
  return { cluster, namespace, name, ...target, waive: waive.length > 0 ? waive : undefined };
}
