/** Decides, hop by hop, what the topology of a ClusterClass cluster is changed to. Pure. */
import { say } from '../../../api/reasons.js';
import { type Action, advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { nameOf } from '../../../kube/objects.js';
import { compareKubernetes } from '../../../lib/kubernetes-versions.js';
import { failure, unlessRefused, warning } from '../../../run/checks.js';
import { checkOffered, checkPatches, checkRebase } from '../class/checks.js';
import { describeRebase } from '../class/diff.js';
import { arrives, type ClassHop, checkSkipped, placeImages } from '../class/images.js';
import { pinsOf } from '../class/pin.js';
import { checkVariables, variableChanges, withSettings, withVariablesOf } from '../class/variables.js';
import { same } from '../cluster/edits.js';
import type { Group } from '../cluster/group.js';
import {
  CONCURRENCY,
  holdOf,
  scopeOf,
  topologyVersionOf,
  upgradeHookOf,
  variableOf,
  withClass,
  withTopologyVersion,
  writtenClassOf,
} from '../cluster/topology.js';
import type { Cluster } from '../cluster/types.js';
import { coreDNSSettings } from '../coredns/variable.js';
import { checkPoolImages } from '../images/choice.js';
import type { UpgradeWorkloadClusterInput as Input } from '../input.js';
import type { Blueprint } from '../model/class/blueprint.js';
import { type ClassPlan, classModel, keepsMachines } from '../model/class/model.js';
import type { Stage } from '../model/class/render.js';
import { setOption } from '../options.js';
import { type Hop, type Move, movesVersion, touchesMachines } from '../pinned.js';
import { cannotChangeOnTheWay, checkKeepsImage, checkReadsClusterVersion, type Way, waysOf } from '../skip/legs.js';
import { groupNamed } from './group-names.js';
import type { HopRequest } from './route.js';

type Topology = Omit<ClassPlan, 'stages'> & { superseding: boolean };

/** `blueprint` is the class that it names. */
type Request = HopRequest & { blueprint?: Blueprint };

export function heldByHook(cluster: Cluster, hook: string): Check {
  const text = say`The annotation ${{ hook }} holds the upgrade of ${{ object: nameOf(cluster) }}.`;
  return failure('hold/hook', text, 'Ask its owner to remove it.');
}

export function planTopologyHops(topology: Topology, input: Input, route: Request[]) {
  const { start, made, imageFields } = topology;
  const groups = made.map(({ group }) => group);
  const checks = checkRequest(start.cluster, input);
  const versions = new Map(groups.map((group) => [group, group.version]));
  const [stages, rebasedFrom] = [new Map<Hop, Stage>(), new Map<Hop, Stage>()];
  let before = start;
  const { ways, canSkip, checks: ofWays } = waysOf(start, groups, route, input.workersSkipMinors);
  checks.push(...ofWays);
  const skippable = new Set<Move>();
  let isMisled = false;
  for (const [index, request] of route.entries()) {
    const { from, to, asked, isChained } = ways[index] as Way;
    const written = { from: topologyVersionOf(before.cluster) ?? '', to: asked };
    const stays = (group: Group) => holdOf(start.cluster, group) && versions.get(group) !== to;
    const skips = (group: Group) => group.role !== 'controlPlane' && to !== asked;
    const targeted = request.set.flatMap(
      ({ target }) => (target && unlessRefused(checks, () => groupNamed(groups, target, 'set'))) || [],
    );
    const hop: ClassHop = {
      ...{ ...topology, request, from, to, named: input.imageVariable, severalHops: route.length > 1 },
      stage: { ...rebased(before, request.blueprint), headingFor: to === asked ? undefined : asked },
      made: made.filter(({ group }) => !stays(group)),
      targeted: new Set(targeted),
    };
    const { placements: all, settings, checks: ofImages } = placeImages(hop);
    const placements = all.filter(({ group }) => !skips(group));
    const derived = [...settings, ...coreDNSSettings(hop.stage, groups, to, request.coreDNS)];
    const cluster = withTopologyVersion(withSettings(hop, groups, derived, checks), asked);
    const after = { ...hop.stage, cluster };
    const [isRebase, isLast] = [after.blueprint !== before.blueprint, request === route.at(-1)];
    checks.push(...checkPoolImages(request, cluster, groups), ...ofImages, ...checkSkipped(placements, hop, after));
    if (isRebase || from !== to) checks.push(...checkOffered(after.blueprint.clusterClass, to, isLast));
    if (isRebase)
      checks.push(
        ...checkRebase(before.blueprint.clusterClass, after, groups),
        ...checkVariables(after, isLast ? undefined : to),
      );
    const stopsChain = index === 0 && isChained && from === asked;
    if (stopsChain && made[0] && !placements.some(({ group, listed }) => group === groups[0] && !listed))
      checks.push(...checkKeepsImage(made[0], [after, start], imageFields));
    const heading = to === asked ? canSkip[index] && ways.at(-1)?.to : asked;
    const misled = heading && groups[0] ? checkReadsClusterVersion(after, groups[0], to, heading) : [];
    if (to !== asked) checks.push(...misled);
    isMisled ||= misled.length > 0;
    const hook = compareKubernetes(written.from, asked) < 0 && upgradeHookOf(cluster);
    if (hook) checks.push(heldByHook(cluster, hook));

    const variables = variableChanges(before.cluster, cluster);
    const moves = groups.map((group): Move => {
      const version = versions.get(group);
      checks.push(...checkHold(cluster, group, { version, ...written }));
      const still = { id: group.id, from: { version }, to: { version } };
      if (stays(group)) return still;
      if (skips(group)) return { ...still, skips: true };
      checks.push(...checkPatches(start, after, group, to, imageFields));
      const varies =
        isRebase ||
        variables.some(({ name }) => !same(seenBy(before.cluster, group, name), seenBy(cluster, group, name)));
      versions.set(group, to);
      if (varies && from === to && to !== asked) checks.push(cannotChangeOnTheWay(group.name, to));
      const move = { ...still, to: { version: to }, ...(varies && { varies }) };
      if (canSkip[index] && group.role !== 'controlPlane') skippable.add(move);
      return move;
    });
    const image = variables.length > 0 ? placements.find((each) => arrives(each, after, to))?.value : undefined;
    const rebase = isRebase && {
      class: { from: writtenClassOf(before.cluster), to: writtenClassOf(cluster), objects: pinsOf(after.blueprint) },
    };
    const planned = {
      version: request.version,
      moves,
      templates: [],
      topology: { ...written, ...(isChained && { step: to }), variables, image, ...rebase },
    };
    stages.set(planned, after);
    if (isRebase) rebasedFrom.set(planned, before);
    before = after;
  }
  if (isMisled) skippable.clear();
  const hops = [...stages.keys()];
  const model = classModel({ ...topology, stages }, hops);
  for (const each of model) if (keepsMachines(each, stages.get(each.hop) ?? start)) each.move.keepsMachines = true;
  const describe = ([hop, old]: [Hop, Stage]) =>
    [
      hop,
      describeRebase(
        old,
        stages.get(hop) ?? old,
        groups,
        model.filter((each) => each.hop === hop),
      ),
    ] as const;
  checks.push(...hops.flatMap((hop) => checkRolls(start.cluster, groups, hop)));
  return { hops, model, checks, skippable, rebases: new Map([...rebasedFrom].map(describe)) };
}

function rebased(stage: Stage, blueprint = stage.blueprint): Stage {
  if (blueprint === stage.blueprint) return stage;
  const { name, namespace } = blueprint.clusterClass.metadata;
  const isImplied = !writtenClassOf(stage.cluster).namespace && namespace === stage.cluster.metadata.namespace;
  const cluster = withClass(stage.cluster, { name, ...(!isImplied && { namespace }) });
  return { blueprint, cluster: withVariablesOf({ blueprint, cluster }, stage.blueprint.clusterClass) };
}

function checkRequest(cluster: Cluster, input: Input): Check[] {
  const checks: Check[] = [];
  const hasClass = say`${{ object: nameOf(cluster) }} has a ClusterClass`;
  const refuse = (code: string, given: Action, why: string) =>
    checks.push(failure(code, say`${hasClass}, so ${why}.`, advice`Leave out ${given}.`));
  if (input.rotate) refuse('topology/rotate', option('rotate'), 'the topology controller rotates its templates');
  if (input.order?.length)
    refuse('topology/order', option('order'), 'its pools roll in the order of spec.topology.workers');
  if (input.concurrency)
    refuse('topology/concurrency', option('concurrency'), `its annotation ${CONCURRENCY} sets the concurrency`);
  return checks;
}

/** A variable's value for one group: its override, else the Cluster's. */
function seenBy(cluster: Cluster, group: Group, name: string): unknown {
  return variableOf(cluster, scopeOf(group) ?? 'cluster', name) ?? variableOf(cluster, 'cluster', name);
}

function describeHold({ name: object }: Group, version: string | undefined, hold: string) {
  return say`${{ object }} is held at ${{ version }} by ${{ hold }}`;
}

function checkHold(
  cluster: Cluster,
  group: Group,
  { version, from, to }: { version?: string; from: string; to: string },
) {
  const hold = holdOf(cluster, group);
  if (!hold || version === to) return [];
  const held = describeHold(group, version, hold);
  if (version === from || compareKubernetes(to, from) <= 0)
    return [
      warning('hold/pool-stays', say`${held}, and stays there. Until it follows, it can neither scale up nor heal.`),
    ];
  const text = say`${held}, and Cluster API refuses the step from ${{ from }} to ${{ to }} until every pool has ${from}.`;
  return [failure('topology/held-pool-behind', text, 'Remove the hold, or go no further for now.')];
}

/** The topology controller keeps an order, and honours a hold, only for a change of version. */
function checkRolls(cluster: Cluster, groups: Group[], { moves, topology }: Hop): Check[] {
  const ids = new Set(moves.filter((move) => touchesMachines(move) && !movesVersion(move)).map(({ id }) => id));
  const rolling = groups.filter(({ id }) => ids.has(id));
  const checks = rolling.flatMap((group) => {
    const hold = holdOf(cluster, group);
    if (!hold) return [];
    const text = say`${describeHold(group, topology?.to, hold)}, but that stops only a change of version: this change of ${topology?.class ? 'class' : 'variables'} would roll it.`;
    const remedy = topology?.class
      ? 'Remove the hold, or change the class together with the version.'
      : advice`Change the variable for the other groups only: ${setOption({ target: 'POOL', path: 'VARIABLE' })}.`;
    return failure('hold/would-roll', text, remedy);
  });
  if (!topology?.class || rolling.length < 2) return checks;
  const text = say`With no new version, Cluster API rolls these at the same time: ${{ groups: rolling.map(({ id }) => id) }}.`;
  return [...checks, warning('rebase/all-at-once', text, 'To roll them in order, change the class with a version.')];
}
