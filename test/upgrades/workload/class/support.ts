/** A ClusterClass cluster in memory, planned by the product's own reading and deciding. Each test says what is live. */
import { keyOf } from '../../../../src/kube/objects.js';
import { checkModel } from '../../../../src/upgrades/workload/checks/model.js';
import { classOf, planTopology } from '../../../../src/upgrades/workload/class/plan.js';
import { parseGroup } from '../../../../src/upgrades/workload/cluster/group.js';
import { factAt } from '../../../../src/upgrades/workload/model/facts.js';

export const [FROM, TO] = ['v1.32.3', 'v1.33.4'];
const namespace = 'team';
const GROUPS = { KubeadmControlPlane: 'controlplane.', KubeadmConfig: 'bootstrap.', VSphere: 'infrastructure.' };
export const MACHINE = 'VSphereMachineTemplate';

export function typeOf(kind, version = 'v1beta2') {
  const [, prefix = ''] = Object.entries(GROUPS).find(([start]) => kind.startsWith(start)) ?? [];
  return { apiVersion: `${prefix}cluster.x-k8s.io/${version}`, kind };
}

export const object = (kind, name, spec, version = 'v1beta2') => ({
  ...typeOf(kind, version),
  metadata: { name, namespace },
  spec,
});
export const template = (kind, name, spec, version = 'v1beta2') => object(kind, name, { template: { spec } }, version);

/** `from` is a `value`, a `variable` or a `template`. */
export function patch(
  path,
  from,
  { kind = MACHINE, op = 'add', pools = ['*'], controlPlane = true, version = 'v1beta2', ...rest } = {},
) {
  const operation = { op, path: `/spec/template/spec${path}`, ...('value' in from ? from : { valueFrom: from }) };
  const matchResources = { controlPlane, machineDeploymentClass: { names: pools } };
  return {
    name: `patch${path}`,
    ...rest,
    definitions: [{ selector: { ...typeOf(kind, version), matchResources }, jsonPatches: [operation] }],
  };
}

/** A class and its templates. `variables` has a schema for each name. */
export function classObjects(
  name,
  { machine = {}, config = {}, kubeadm = {}, variables = {}, version = 'v1beta2', ...spec } = {},
) {
  const ref = (kind, own = version) => ({ templateRef: { ...typeOf(kind, own), name } });
  const infrastructure = ref(MACHINE, 'v1beta2');
  return [
    object('ClusterClass', name, {
      infrastructure: ref('VSphereClusterTemplate', 'v1beta2'),
      controlPlane: { ...ref('KubeadmControlPlaneTemplate'), machineInfrastructure: infrastructure },
      workers: {
        machineDeployments: ['plain', 'gpu'].map((own) => ({
          class: own,
          bootstrap: ref('KubeadmConfigTemplate'),
          infrastructure,
        })),
      },
      variables: Object.entries(variables).map(([key, { required, ...schema }]) => ({
        name: key,
        required,
        schema: { openAPIV3Schema: { type: 'string', ...schema } },
      })),
      ...spec,
    }),
    template('VSphereClusterTemplate', name, {}),
    template(MACHINE, name, machine),
    template('KubeadmConfigTemplate', name, config, version),
    template('KubeadmControlPlaneTemplate', name, { kubeadmConfigSpec: kubeadm }, version),
  ];
}

const listOf = (values = {}) => Object.entries(values).map(([name, value]) => ({ name, value }));

/**
 * The groups are the control plane, `plain` and `gpu`. `live` is what the class has made for each. In a `chain` that
 * pawl holds, the Cluster has `asked` and the control plane `reached`.
 */
export async function plan(
  { own = {}, live = {}, values, overrides, held, chain, more = [], workloads = {} },
  input = { version: TO },
) {
  const { machine = own.machine ?? {}, config = own.config ?? {}, kubeadm = own.kubeadm ?? {}, gpu = machine } = live;
  const annotations = held && { 'topology.cluster.x-k8s.io/defer-upgrade': '' };
  const machineDeployments = [
    { name: 'plain', class: 'plain' },
    {
      name: 'gpu',
      class: 'gpu',
      metadata: { annotations },
      ...(overrides && { variables: { overrides: listOf(overrides) } }),
    },
  ];
  const topology = {
    classRef: { name: 'old' },
    version: chain?.asked ?? FROM,
    variables: listOf(values),
    workers: { machineDeployments },
  };
  const cluster = {
    ...object('Cluster', 'web', { topology }),
    status: { conditions: [{ type: 'TopologyReconciled', status: 'True' }] },
  };
  if (chain) cluster.metadata.annotations = { 'cluster.x-k8s.io/paused': 'pawl' };
  const refTo = (kind, name) => ({ ref: { ...typeOf(kind), name, namespace }, path: [] });
  const controlPlane = object('KubeadmControlPlane', 'web', {
    version: chain?.reached ?? FROM,
    replicas: 3,
    kubeadmConfigSpec: kubeadm,
  });
  const pool = (name) => {
    const bootstrap = {
      configRef: { apiGroup: 'bootstrap.cluster.x-k8s.io', kind: 'KubeadmConfigTemplate', name: 'web' },
    };
    const deployment = object('MachineDeployment', name, {
      replicas: 2,
      template: { spec: { version: FROM, bootstrap } },
    });
    deployment.metadata.labels = { 'topology.cluster.x-k8s.io/deployment-name': name };
    return parseGroup('deployment', deployment, { infrastructure: refTo(MACHINE, name) }, []);
  };
  const groups = [
    parseGroup('controlPlane', controlPlane, { infrastructure: refTo(MACHINE, 'plain') }, []),
    pool('plain'),
    pool('gpu'),
  ];
  const stored = [
    ...more,
    ...classObjects('old', own),
    template(MACHINE, 'plain', machine),
    template(MACHINE, 'gpu', gpu),
    template('KubeadmConfigTemplate', 'web', config),
  ];
  const kinds = {
    core: typeOf,
    resolve: async ({ kind, name }) => refTo(kind, name).ref,
    kube: {
      get: async (ref) => stored.find((each) => keyOf(each) === keyOf(ref) && each.apiVersion === ref.apiVersion),
    },
  };
  const context = { session: { settings: { workloads }, clusters: { env: {} } } };
  const planned = await planTopology(context, kinds, { cluster, groups }, await classOf(kinds, cluster), input);
  const checks = [...planned.checks, ...checkModel(planned.model, { workloads })].filter(
    ({ level }) => level !== 'pass',
  );
  return {
    ...planned,
    cluster,
    checks,
    /** Each once, as `LEVEL CODE`. */
    found: [...new Set(checks.map(({ level, code }) => `${level} ${code}`))],
    /** Of the last hop. */
    fact: (group, slot, ...path) =>
      factAt(planned.model.findLast((each) => each.group.id.endsWith(group)).after[slot], path),
    variables: planned.hops
      .at(-1)
      .topology.variables.map(({ scope, name, after }) => [scope.name ?? scope, name, after]),
  };
}
