/** Whether a workload cluster is ready for a hop, and what could keep the hop from working. Pure. */
import type { Waiting } from '../../../api/activities.js';
import { listed, say, type Text } from '../../../api/reasons.js';
import { advice, option, remedyOf } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeObject } from '../../../kube/objects.js';
import { minorsBetween, sameVersion } from '../../../lib/kubernetes-versions.js';
import { about, failure, finding, unknown, warning } from '../../../run/checks.js';
import { assess } from '../cluster/assess.js';
import { hasAnnotation, KUBEADM_CONTROL_PLANE } from '../cluster/contract.js';
import { lacksEtcdHealth, replacesInstances } from '../cluster/distributions.js';
import { type Group, hasAdoptedMachines, type Observed } from '../cluster/group.js';
import { PAUSED_BY_PAWL } from '../cluster/pool-marks.js';
import { isScaling } from '../cluster/scaling.js';
import { topologyVersionOf, topologyWait } from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { pausesOf, sentenceOf } from '../cluster/waits.js';
import { versionOption } from '../options.js';
import { changesOf, type Hop, type Move, movesVersion } from '../pinned.js';
import type { Rollout } from '../plan/rollout.js';
import { waitWhileBehind } from '../skip/pools.js';

/** A wrong kubelet in a group that is about to be replaced is what the run is for, not a reason against it. */
export function unsettled(cluster: Cluster, groups: Group[], moves: Move[]): Waiting[] {
  const waits = groups.flatMap((group) => {
    const { wait, wrongKubelet } = assess(group);
    if (!wrongKubelet) return waitWhileBehind(group, moves, wait) ?? [];
    if (changesOf([{ moves }], group).length > 0) return assess(group, [], { kubelets: false }).wait ?? [];
    return wrongKubelet;
  });
  const topology = topologyVersionOf(cluster) && topologyWait(cluster);
  return topology ? [topology, ...waits] : waits;
}

export function checkPauses(objects: KubeObject[]): Check[] {
  return pausesOf(objects).map((pause) => failure('paused/by-others', sentenceOf(pause), remedyOf(pause) ?? ''));
}

export function checkStart(cluster: Cluster, { hops, groups, transitions }: Rollout, superseding: boolean): Check[] {
  const changing = groups.filter((group) => group.role === 'controlPlane' || changesOf(hops, group).length > 0);
  const pools = transitions
    .flatMap(({ live }) => (live.group.role === 'pool' && live.sources.infrastructure) || [])
    .filter((pool) => !hasAnnotation(pool, PAUSED_BY_PAWL));
  const scaling = groups.filter(isScaling);
  const others = groups.filter((group) => !scaling.includes(group));
  const waits = unsettled(cluster, others, hops[0]?.moves ?? []).map((wait) => {
    const text = say`The workload cluster is not settled: ${sentenceOf(wait)}`;
    return finding(superseding ? 'warn' : 'fail', 'settled/not-yet', text, 'Wait for it, or repair it.');
  });
  const passing = scaling.map(({ name: object }) =>
    warning('settled/scaling', say`${{ object }} is adding or removing Machines, and the run waits for that first.`),
  );
  return [...checkPauses([cluster, ...changing.map(({ object }) => object), ...pools]), ...waits, ...passing];
}

export function checkGroups({ groups, strays }: Observed, hops: Hop[]): Check[] {
  const target = hops.at(-1)?.version;
  const checks = groups.flatMap((group) => checkGroup(group, changesOf(hops, group), target));
  const leading = groups[0]?.version;
  for (const { name, role, version } of target ? [] : groups) {
    if (role !== 'deployment' || !version || !leading || minorsBetween(version, leading) <= 0) continue;
    const text = say`${{ object: name }} stays at ${{ version }}, below the control plane's ${{ leading }}. With kubeadm it can neither scale up nor heal there.`;
    checks.push(warning('skew/workers-stay-behind', text, advice`Add ${versionOption(leading)}.`));
  }
  const objects = [
    ...groups.filter(({ id }) => !hops.some(({ moves }) => moves.some((move) => move.id === id))),
    ...strays.filter(({ version }) => !target || !sameVersion(version, target)),
  ].map(({ name }) => name);
  if (objects.length === 0) return checks;
  const text = say`The upgrade does not reach ${{ shown: listed(objects, 3), objects }}, outside the control plane and the pools that pawl can change.`;
  checks.push(finding(target ? 'fail' : 'warn', 'stray-machines/unreached', text, 'Replace or remove them by hand.'));
  return checks;
}

function checkGroup(group: Group, moves: Move[], version: string | undefined): Check[] {
  const { name: object, role, hosted, desired, service } = group;
  const checks: Check[] = [];
  if (moves.length === 0) return checks;
  const warn = (code: string, text: Text) => checks.push(warning(code, text));
  if (!hosted && desired === 0)
    warn('untried/no-machines', say`${{ object }} has no machines, so its new version and image are not tried.`);
  if (group.onDelete)
    warn(
      'on-delete/manual',
      say`${{ object }} has the strategy OnDelete: the run waits for you to delete its old Machines.`,
    );
  if (!moves.some(movesVersion)) {
    if (moves.some(({ pool }) => pool && !pool.replaces))
      warn(
        'untried/same-image',
        say`The image of ${{ object }} stays, so pawl does not wait for its instances to be replaced.`,
      );
    if (role === 'pool' && moves.some(({ varies }) => varies))
      warn(
        'untried/variables',
        say`${{ object }} gets new variables, but pawl cannot see whether its instances are replaced.`,
      );
    if (role === 'controlPlane' && hasAdoptedMachines(group) && group.object.kind !== KUBEADM_CONTROL_PLANE)
      warn(
        'adopted/no-template',
        say`${{ object }} has Machines that name no template, which it may not replace by itself.`,
      );
    return checks;
  }
  if (hosted && !group.reportedVersion) {
    const text = say`${{ object }} has no Machines and reports no status.version, so pawl cannot see its upgrade.`;
    const remedy = 'Upgrade its provider. With a waiver, the workers follow as soon as it says that it is ready.';
    checks.push(about(group.id, unknown('unverifiable/control-plane', text, remedy)));
  }
  if (
    role === 'controlPlane' &&
    lacksEtcdHealth(
      group.object,
      group.machines.map((machine) => machine.object),
    )
  ) {
    const text = say`${{ object }} does not report whether its etcd is healthy.`;
    checks.push(
      about(
        'etcd',
        unknown('unverifiable/etcd', text, 'Check that its controller is running, or check etcd yourself.'),
      ),
    );
  }
  if (role === 'pool' && desired !== 0 && !group.kubelets) {
    const waived = replacesInstances(service, group.version, version)
      ? 'sees only that every instance was replaced'
      : `does not wait for it, since ${service} keeps its instances`;
    const remedy = advice`Add ${option('readNodes', true)}. With a waiver, pawl ${waived}.`;
    const text = say`${{ object }} has no Machines and reports no kubelet versions.`;
    checks.push(about(group.id, unknown('unverifiable/pool', text, remedy)));
  }
  if (hosted && service === 'EKS')
    warn(
      'untried/eks-patch',
      say`EKS chooses the patch version itself, so pawl checks only the minor of ${{ version }}.`,
    );
  const config = group.object.spec?.template?.spec?.bootstrap?.configRef;
  if (config?.kind === 'K0sWorkerConfig') {
    const text = say`${{ object }} installs the version that K0sWorkerConfig ${{ config: config.name }} names, which pawl does not change.`;
    const remedy = 'With a waiver, set its spec.version once the control plane is upgraded.';
    checks.push(failure('pinned-image/k0s-config', text, remedy));
  }
  return checks;
}
