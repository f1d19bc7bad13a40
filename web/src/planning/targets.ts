/** What can be planned here. A form has a field for every key of its workflow's input that a person can give. Pure. */
import type { Place } from '../../../src/api/route.js';
import { keyOfMember } from '../../../src/fleet/state.js';
import {
  count,
  type Fields,
  folded,
  isChange,
  list,
  type Option,
  read,
  START,
  text,
  tick,
  type Values,
  versions,
  WINDOW,
  withOption,
  written,
  yaml,
  yesOrNo,
} from './fields.js';

export interface Target {
  type: string;
  label: string;
  kind: 'management' | 'workload';
  fields: Fields;
  /** What is asked for while all the fields of `unless` are empty. */
  usual?: { values: Values; unless: string[] };
}

export const WAIVE = list('Checks to waive', 'Names of failed checks. The record keeps them.');
export const REPAIR = tick('Repair', 'Drop removed flags, and move the version in boot files.');
export const WORKERS_SKIP = tick(
  'Workers skip minors',
  'Fewer rollouts, but workers can neither scale up nor heal meanwhile.',
);

const GATES = "Names of gates in the worker's configuration.";

const OF_EVERY_RUN = {
  ...folded('Waive or supersede', {
    waive: WAIVE,
    supersede: text('Run to supersede', 'An unfinished run, whose lock this plan takes over.'),
  }),
  ...folded('Window, gates and time limits', {
    onFailure: text('On failure', 'rollback goes back unattended, where that is safe.', ['block', 'rollback']),
    ...WINDOW,
    'gates.before': list('Gates before the first change', GATES),
    'gates.afterControlPlane': list('Gates after the control plane', GATES),
    'gates.afterHop': list('Gates after each hop', GATES),
    timeouts: yaml('Time limits', 'Such as {step: 45m, approval: 3d}.'),
  }),
};

const more = (fields: Fields) => ({ ...folded('More options', fields), ...OF_EVERY_RUN });

const CERT_MANAGER_VERSION = text('cert-manager release', 'Default: the one that goes with the core provider.');
const CERT_MANAGER = {
  ignoreIssuers: list('Issuers to ignore', 'They need not be ready afterwards: NAME, NAMESPACE/NAME or LABEL=VALUE.'),
  resetSettings: tick('Reset settings', 'Install the plain release, without your settings.'),
  yes: tick('Consent to lost settings', 'To those that pawl cannot identify. It waives no check.'),
};
const PROVIDERS_RUNNING = {
  strategy: text('Strategy', 'rolling keeps the controllers up, and auto does so where that is safe.', [
    'auto',
    'recreate',
    'rolling',
  ]),
  pauseClusters: tick('Pause Clusters', 'While the providers change.'),
  hold: text('Hold', 'How long the controllers must stay healthy afterwards. Default: 10s.'),
};
const UNDONE = text('Upgrade to undo', "A run's id. Default: the last one.");
const CONSTELLATION = {
  consent: list('Consents', 'Destructive charts, and measurements.'),
  yes: tick('Give every consent', 'It waives no check.'),
  allowPartial: tick('Allow a part', 'Apply the other parts where one is refused.'),
  backupExclude: list('CRDs left out of the backup'),
  helmTimeout: text("Helm's time limit", 'For one release. Default: 5m.'),
  nodeTimeout: text('Time limit for a node', 'Default: 1h.'),
};

export const TARGETS: Target[] = [
  {
    type: 'upgradeProviders',
    label: 'Providers',
    kind: 'management',
    fields: {
      contract: text('Contract', 'current, latest, or one such as v1beta2. Default: current.'),
      providers: versions('Or versions', 'Such as cluster-api:v1.11.1, infrastructure-aws:v2.9.0.'),
      ...more({
        'policy.upTo': text('Move providers up to', 'With a contract.', ['patch', 'minor']),
        'policy.certManager': text('Move cert-manager up to', 'With a contract.', ['none', 'patch', 'minor']),
        'policy.minAge': text('Least age of a release', 'With a contract. Such as 14d.'),
        certManagerVersion: CERT_MANAGER_VERSION,
        skipCertManager: tick('Skip cert-manager', "It is someone else's: prove that it works, and change nothing."),
        ...PROVIDERS_RUNNING,
        ...CERT_MANAGER,
      }),
    },
    usual: { values: { contract: 'current' }, unless: ['contract', 'providers'] },
  },
  {
    type: 'ensureCertManager',
    label: 'cert-manager',
    kind: 'management',
    fields: { certManagerVersion: CERT_MANAGER_VERSION, ...more(CERT_MANAGER) },
  },
  {
    type: 'upgradeConstellation',
    label: 'Constellation',
    kind: 'management',
    fields: {
      image: text('Node image', 'Such as v2.7.0.'),
      kubernetesVersion: text('Kubernetes version', 'Such as v1.26.2.'),
      microserviceVersion: text('Services', "A release of the worker's catalogue."),
      ...more({
        measurements: yaml('Measurements', "By register, such as {4: 'HEX'}. Default: the signed ones of a new image."),
        fetchMeasurements: tick('Use the signed measurements', 'Although the image stays.'),
        provider: text('Cloud', "Default: the nodes' own."),
        region: text('Region', "On AWS. Default: the nodes' own."),
        attestationVariant: text('Attestation variant', 'Such as azure-sev-snp.'),
        useMarketplaceImage: yesOrNo("Image from the cloud's marketplace"),
        infrastructure: yaml('Infrastructure', "Terraform's outputs, such as {ipCidrNode: 10.9.0.0/16}."),
        waitForIdle: tick('Wait until idle', "For someone else's upgrade to end."),
        ...CONSTELLATION,
      }),
    },
  },
  {
    type: 'rollbackUpgrade',
    label: 'Roll back the last provider upgrade',
    kind: 'management',
    fields: more({ upgrade: UNDONE, ...PROVIDERS_RUNNING }),
  },
  {
    type: 'rollbackConstellation',
    label: 'Roll back the last Constellation upgrade',
    kind: 'management',
    fields: more({ upgrade: UNDONE, ...CONSTELLATION }),
  },
  {
    type: 'upgradeWorkloadCluster',
    label: 'Kubernetes and machines',
    kind: 'workload',
    fields: {
      version: text('Kubernetes version', 'v1.33.4, v1.33, next-minor or latest-patch (the default).'),
      image: text('Machine image', 'With {version} in it, it serves every hop.'),
      ...more({
        workersSkipMinors: WORKERS_SKIP,
        repair: REPAIR,
        rotate: tick('Rotate', 'Roll Machines onto templates that were edited in place.'),
        class: text('ClusterClass', 'Another class to move to.'),
        imageVariable: text('Image variable', "The class's variable that holds the image."),
        coreDNS: text('CoreDNS', "A version, or kubeadm for the target's own."),
        via: yaml('Hops on the way', 'Such as [{version: v1.34.1, image: ami-1}].'),
        images: yaml('Images by pool', 'Such as [{pool: gpu, image: ami-2}].'),
        set: yaml('Other fields', 'Such as [{path: rootVolume.size, value: 100, target: gpu}].'),
        addons: yaml('Add-ons', 'Such as {cilium: 1.17.2}. null leaves one out.'),
        order: list('Pools to roll first'),
        concurrency: count('Pools at once', 'Default: 1.'),
        keepTemplates: text('Keep unused templates for', 'Default: 7d.'),
        inspect: yesOrNo('Look inside', "With its kubeconfig Secret. Default: if that is Cluster API's own."),
        readNodes: tick('Read Nodes', 'To verify a MachinePool that reports no kubelets.'),
      }),
    },
    usual: {
      values: { version: 'latest-patch' },
      unless: ['version', 'image', 'images', 'class', 'coreDNS', 'set', 'addons', 'rotate'],
    },
  },
];

export const targetOf = (type: string | null | undefined) => TARGETS.find((each) => each.type === type);

export function usualOf({ usual }: Target, values: Values): Values {
  return usual?.unless.every((key) => !values[key]?.trim()) ? usual.values : {};
}

/** `key` is `CLUSTER`, or `CLUSTER/NAMESPACE/NAME`. */
export function placeOf({ kind }: Pick<Target, 'kind'>, key: string): Place {
  const [, cluster = key, namespace, name] = (kind === 'workload' && /^(.+)\/([^/]+)\/([^/]+)$/.exec(key)) || [];
  return { cluster, namespace, name };
}

export function inputOf(target: Target, key: string, values: Values): object {
  return { ...placeOf(target, key), ...read(target.fields, { ...values, ...usualOf(target, values) }).input };
}

/** The page that plans this input with the option. Where a person has to say more, that field gets the cursor. */
export function addressWith(target: Target, place: Place, input: unknown, option: Option): string {
  const { kind, type, fields } = target;
  const given = written({ ...fields, ...START }, input);
  const values = { ...given, ...usualOf(target, given) };
  const changes = withOption(fields, values, option);
  const focus = isChange(changes, values) ? '' : option.key;
  const pairs = Object.entries({ [kind]: keyOfMember(place), type, ...values, ...changes, focus });
  return `/plan?${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}
