/** Plans for clusters that exist only as objects. */
import { checkModel } from '../../../../src/upgrades/workload/checks/model.js';
import { parseGroup } from '../../../../src/upgrades/workload/cluster/group.js';
import { directModel } from '../../../../src/upgrades/workload/model/direct.js';
import { planHops } from '../../../../src/upgrades/workload/plan/moves.js';
import { transitionsOf } from '../../../../src/upgrades/workload/plan/rollout.js';
import { routeOf } from '../../../../src/upgrades/workload/plan/route.js';
import { diffOf, machinesReplaced, summaryOf } from '../../../../src/upgrades/workload/plan/summary.js';
import { countsOf } from '../../../../src/upgrades/workload/skip/report.js';

export const FROM = 'v1.32.3';
export const TO = 'v1.33.4';

const object = (group, kind, name, spec, metadata = {}) => ({
  apiVersion: `${group}cluster.x-k8s.io/v1beta2`,
  kind,
  metadata: { name, namespace: 'team', ...metadata },
  spec,
});

/** `machine` and `boot` are what its Machines get. */
export function groupOf(role, options = {}) {
  const { name = role, kind = 'Docker', machine = {}, boot = {}, config = 'Kubeadm', version = FROM } = options;
  const suffix = role === 'pool' ? ['MachinePool', 'Config'] : ['MachineTemplate', 'ConfigTemplate'];
  const wrap = (spec) => (role === 'pool' ? spec : { template: { spec } });
  const { annotations, labels, service, schemas } = options;
  const infrastructure = object('infrastructure.', kind + suffix[0], name, wrap(machine), { annotations });
  const bootstrap = object('bootstrap.', config + suffix[1], name, wrap(boot));
  const refTo = ({ apiVersion, kind }) => ({ apiVersion, kind, name });
  const templates = { infrastructure: { ref: refTo(infrastructure), path: ['spec', 'infrastructureRef'] } };
  const spec = { version, bootstrap: { configRef: refTo(bootstrap), dataSecretName: name } };
  const own =
    role === 'controlPlane'
      ? object('controlplane.', 'KubeadmControlPlane', name, { version, replicas: 3, kubeadmConfigSpec: boot })
      : object(
          '',
          role === 'pool' ? 'MachinePool' : 'MachineDeployment',
          name,
          { replicas: 2, template: { spec } },
          { labels },
        );
  if (role === 'deployment') templates.bootstrap = { ref: refTo(bootstrap), path: ['spec', 'configRef'] };
  const group = { ...parseGroup(role, own, templates, []), service };
  return { group, sources: { infrastructure, ...(role !== 'controlPlane' && { bootstrap }) }, edited: [], schemas };
}

export function planOf(groups, input = {}, workloads = {}, { labels, lookup } = {}) {
  const cluster = object('', 'Cluster', 'web', {}, { labels });
  const request = { version: TO, ...input };
  const { route } = routeOf(request, groups[0].group.version, [], workloads.versions);
  const { hops, checks, skippable } = planHops(cluster, groups, route, {
    input: request,
    imageFields: workloads.imageFields,
  });
  const rollout = { hops, groups: groups.map(({ group }) => group), transitions: transitionsOf(groups, hops) };
  const model = directModel(rollout.transitions);
  const findings = [...checks, ...checkModel(model, { workloads, lookup, input: request })].filter(
    ({ level }) => level !== 'pass',
  );
  const specOf = ({ object, root }) => root.reduce((value, key) => value?.[key], object);
  return {
    hops,
    model,
    findings,
    verdicts: findings.map(({ level, code }) => `${level} ${code}`),
    /** What each group's Machines get in each hop. */
    after: (slot) => model.map(({ after }) => specOf(after[slot])),
    machines: machinesReplaced(rollout),
    counts: countsOf(rollout, skippable),
    shown: [...summaryOf(hops, 1), ...diffOf(cluster, rollout).flatMap(({ fields }) => fields)],
  };
}

/** The input that a finding's first option adds, with its placeholders filled in. */
export function following({ advice }, words = {}) {
  const { key, value } = advice.find((part) => part.action === 'option');
  return JSON.parse(JSON.stringify({ [key]: value }), (_, each) => words[each] ?? each);
}
