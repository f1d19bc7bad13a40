/** kubeadm's configuration against a version where nothing is planned: in `cluster check` and in a report. */
import pMemoize from 'p-memoize';
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { unlessRejected } from '../../../kube/errors.js';
import { type KubeObject, type KubeType, keyOf, type ObjectRef } from '../../../kube/objects.js';
import { failuresOf } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { poolConfigRef } from '../bootstrap/pool-config.js';
import { classOf, planTopology } from '../class/plan.js';
import type { Group, Observed } from '../cluster/group.js';
import { groupKindOf, type Kinds } from '../cluster/kinds.js';
import { REPORT_PAGE_SIZE } from '../cluster/observe.js';
import { makeupOf } from '../model/direct.js';
import type { Step } from '../model/facts.js';
import { checkKubeadm, usesKubeadm } from './check.js';

const FEW_GROUPS = 10;

type ConfigReader = (ref: ObjectRef) => Promise<KubeObject | undefined>;

/** It lists each kind once, for any number of clusters. */
function listedConfigs(kinds: Kinds, namespace?: string): ConfigReader {
  const configsOf = pMemoize(
    async (type: KubeType) => {
      const all = await unlessRejected(kinds.kube.list(type, { namespace, limit: REPORT_PAGE_SIZE }));
      return new Map(all?.map((each) => [keyOf(each), each]));
    },
    { cacheKey: ([type]) => groupKindOf(type) },
  );
  return async (ref) => (await configsOf(ref)).get(keyOf(ref));
}

/** For one cluster, whose namespace may hold the templates of a thousand others. */
export function stepsOfOne(kinds: Kinds, { cluster, groups }: Observed, version: string): Promise<Step[]> {
  const get: ConfigReader = (ref) => unlessRejected(kinds.kube.get(ref));
  const read = groups.length > FEW_GROUPS ? listedConfigs(kinds, cluster.metadata.namespace) : get;
  return stepReader(kinds, read)(groups, version);
}

/** Gives each group as it would be with only its version changed. */
function stepReader(kinds: Kinds, read: ConfigReader): (groups: Group[], version: string) => Promise<Step[]> {
  const configOf = async (group: Group) => {
    const [pools, own] = [poolConfigRef(group), group.object.metadata.namespace];
    const ref = pools ? (await kinds.find(pools)) && (await kinds.resolve(pools, own)) : group.templates.bootstrap?.ref;
    return ref && read(ref);
  };
  return async (groups, version) => {
    const steps: Step[] = [];
    for (const group of groups.filter(usesKubeadm)) {
      const before = makeupOf({ group, sources: { bootstrap: await configOf(group) } });
      before.bootstrap ??= { unknown: say`pawl cannot read the bootstrap configuration of ${{ object: group.name }}.` };
      steps.push({ group, before, after: { ...before, version } });
    }
    return steps;
  };
}

/** The steps under a ClusterClass, whose patches may give the version another configuration than the live one. */
export async function stepsUnderClass(
  context: PlanContext,
  kinds: Kinds,
  observed: Observed,
  version: string,
): Promise<Step[] | undefined> {
  const clusterClass = await classOf(kinds, observed.cluster);
  if (!clusterClass) return undefined;
  const { namespace = '', name } = observed.cluster.metadata;
  const input = { cluster: context.session.name, namespace, name, version };
  return (await planTopology(context, kinds, observed, clusterClass, input)).model;
}

/** For a report: a class is worked out only where the live objects show a fault, since that takes requests for each cluster. */
export function kubeadmReporter(context: PlanContext, kinds: Kinds, namespace: string | undefined, isOne: boolean) {
  const liveSteps = stepReader(kinds, listedConfigs(kinds, namespace));
  return async (observed: Observed, version: string): Promise<Check[]> => {
    const live = checkKubeadm(
      await (isOne ? stepsOfOne(kinds, observed, version) : liveSteps(observed.groups, version)),
    );
    if (!live.some(({ level }) => level === 'fail')) return live;
    return stepsUnderClass(context, kinds, observed, version).then(
      (steps) => (steps ? checkKubeadm(steps) : live),
      failuresOf,
    );
  };
}
