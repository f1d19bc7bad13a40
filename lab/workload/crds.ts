/** Small CRDs with the names, labels and paths of Cluster API's, for tests that must run without the real releases. */
import type { JsonObject, KubeObject } from '../../src/kube/objects.js';
import { CRD } from '../../src/kube/types.js';
import { BOOTSTRAP, CONTROL_PLANE, CORE, type Contract, INFRASTRUCTURE, TOPOLOGY } from './flavour.js';

const OPEN = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const TEXT = { type: 'string' };
const TEXTS = { type: 'array', items: TEXT };
const object = (properties: JsonObject) => ({ type: 'object', properties });
const templateOf = (spec: JsonObject) => object({ template: object({ metadata: OPEN, spec }) });

const minor = (of: string) => `int(${of}.split('.')[1])`;
const versionWith = (rule: string, message: string) => ({
  ...TEXT,
  maxLength: 32,
  'x-kubernetes-validations': [{ rule, message }],
});

/** As the real webhooks: neither a control plane nor a topology goes up by more than one minor. */
const CONTROL_PLANE_SPEC = {
  ...OPEN,
  properties: { version: versionWith(`${minor('self')} <= ${minor('oldSelf')} + 1`, 'cannot skip a minor') },
};
/** A rule cannot read a ClusterClass, so it knows one that lists its versions by this name. */
export const CHAINED_CLASS = 'chained';
const STEP = `${minor('self.version')} - ${minor('oldSelf.version')}`;
const IS_CHAINED = `has(self.classRef) && self.classRef.name == '${CHAINED_CLASS}'`;
const TOPOLOGY_SPEC = {
  ...OPEN,
  properties: { version: { ...TEXT, maxLength: 32 }, classRef: { ...OPEN, properties: { name: TEXT } } },
  'x-kubernetes-validations': [
    {
      rule: `!has(self.version) || !has(oldSelf.version) || ${STEP} <= 1 || (${IS_CHAINED})`,
      message: 'cannot skip a minor',
    },
  ],
};
const CLUSTER_SPEC = { ...OPEN, properties: { topology: TOPOLOGY_SPEC } };

/** The webhook lets a topology's version go down only with this annotation, which no rule of a CRD can read. */
export function downgradePolicy(): KubeObject[] {
  const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'lab-topology-version' }];
  const rank = (of: string) => {
    const version = `${of}.spec.topology.version`;
    return `${minor(version)} * 1000 + int(${version}.split('.')[2].find('^[0-9]+'))`;
  };
  const passes = [
    ...['object', 'oldObject'].map((of) => `!${of}.?spec.?topology.?version.hasValue()`),
    `object.metadata.?annotations[?'unsafe.${TOPOLOGY}/disable-update-version-check'].hasValue()`,
    `${rank('object')} >= ${rank('oldObject')}`,
  ];
  const resourceRules = [{ apiGroups: [CORE], apiVersions: ['*'], operations: ['UPDATE'], resources: ['clusters'] }];
  const validations = [{ expression: passes.join(' || '), message: 'version cannot be decreased' }];
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  return [
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
  ];
}

const MACHINE = object({
  customImage: TEXT,
  providerID: TEXT,
  preLoadImages: TEXTS,
  diskSize: { type: 'integer', minimum: 1 },
});
const ARGUMENTS = {
  v1beta1: { type: 'object', additionalProperties: TEXT },
  v1beta2: { type: 'array', minItems: 1, items: object({ name: TEXT, value: TEXT }) },
};

function configOf(contract: Contract): JsonObject {
  const nodeRegistration = object({ kubeletExtraArgs: ARGUMENTS[contract] });
  return object({
    format: TEXT,
    preKubeadmCommands: TEXTS,
    joinConfiguration: object({ discovery: OPEN, nodeRegistration }),
  });
}

function crdMaker(contract: Contract, version: string = contract) {
  return (group: string, kind: string, spec: JsonObject = OPEN): KubeObject => {
    const plural = `${kind.toLowerCase()}${kind.endsWith('s') ? 'es' : 's'}`;
    const schema = { openAPIV3Schema: object({ spec, status: OPEN }) };
    return {
      ...CRD,
      metadata: { name: `${plural}.${group}`, labels: group === CORE ? {} : { [`${CORE}/${contract}`]: version } },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind, plural },
        versions: [{ name: version, served: true, storage: true, subresources: { status: {} }, schema }],
      },
    };
  };
}

/** Those of EKS, AKS and k0s, under the contract v1beta2. */
export function distributionCrds(): KubeObject[] {
  const [aws, azure, k0s] = [crdMaker('v1beta1', 'v1beta2'), crdMaker('v1beta1'), crdMaker('v1beta2')];
  return [
    aws(CONTROL_PLANE, 'AWSManagedControlPlane'),
    aws(INFRASTRUCTURE, 'AWSManagedMachinePool'),
    azure(INFRASTRUCTURE, 'AzureManagedControlPlane'),
    azure(INFRASTRUCTURE, 'AzureManagedMachinePool'),
    k0s(CONTROL_PLANE, 'K0sControlPlane'),
    k0s(BOOTSTRAP, 'K0sWorkerConfigTemplate'),
    k0s(BOOTSTRAP, 'K0sWorkerConfig'),
  ];
}

/** No template kind has a webhook, so each can be edited in place. */
export function workloadCrds(contract: Contract): KubeObject[] {
  const crd = crdMaker(contract);
  return [
    crd(CORE, 'Cluster', CLUSTER_SPEC),
    ...['ClusterClass', 'MachineDeployment', 'MachineSet', 'MachinePool', 'Machine'].map((kind) => crd(CORE, kind)),
    crd(CONTROL_PLANE, 'KubeadmControlPlane', CONTROL_PLANE_SPEC),
    crd(CONTROL_PLANE, 'KubeadmControlPlaneTemplate'),
    crd(CONTROL_PLANE, 'HostedControlPlane', CONTROL_PLANE_SPEC),
    crd(BOOTSTRAP, 'KubeadmConfigTemplate', templateOf(configOf(contract))),
    crd(BOOTSTRAP, 'KubeadmConfig', configOf(contract)),
    crd(INFRASTRUCTURE, 'DockerClusterTemplate'),
    crd(INFRASTRUCTURE, 'DockerMachineTemplate', templateOf(MACHINE)),
    crd(INFRASTRUCTURE, 'DockerMachine', MACHINE),
    crd(INFRASTRUCTURE, 'DockerMachinePool', object({ template: MACHINE })),
  ];
}
