/**
 * Cluster API's chained upgrades: one write of spec.topology.version, for which the topology controller takes the
 * control plane through each minor and then the workers once. A leg is the hops that one such write covers. Pure.
 */
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { ImageFields } from '../../../config/workloads.js';
import { dig, nameOf } from '../../../kube/objects.js';
import { ascending, compareKubernetes, minorOf, sameMinor, sameVersion } from '../../../lib/kubernetes-versions.js';
import { canStay } from '../../../releases/kubernetes/skew.js';
import { failure, warning } from '../../../run/checks.js';
import { assess } from '../cluster/assess.js';
import { TEMPLATE_SPEC } from '../cluster/contract.js';
import { withVendorSuffix } from '../cluster/distributions.js';
import { same } from '../cluster/edits.js';
import { type Group, SLOTS } from '../cluster/group.js';
import { chainUnderWay, topologyVersionOf } from '../cluster/topology.js';
import type { ClusterClass } from '../cluster/types.js';
import { pinnedImage } from '../images/fields.js';
import type { Blueprint, Made } from '../model/class/blueprint.js';
import { externalPatchOf, render, type Stage } from '../model/class/render.js';
import { isUnknown } from '../model/facts.js';
import { classOption, versionOption } from '../options.js';
import { CHAINS_SINCE, whyNoSkipping } from './stops.js';

/** One hop of the control plane, and the class that the Cluster has in it. */
interface Station {
  version: string;
  clusterClass: ClusterClass;
}

interface LegsStart {
  controlPlane: string;
  /** The lowest pool's. Undefined where there is none. */
  workers: string | undefined;
  /** spec.topology.version, where a chain is on its way to it. */
  underWay?: string;
}

interface Legs {
  /** For each hop, the index of the last hop of its leg. */
  ends: number[];
  checks: Check[];
}

const WITHOUT = advice`leave out ${option('workersSkipMinors')}, and the workers roll in every hop`;

/** The versions of one hop of a ClusterClass cluster. */
export interface Way {
  /** The control plane's. */
  from: string;
  to: string;
  /** What spec.topology.version is in this hop: the end of its leg. */
  asked: string;
  isChained: boolean;
}

/** `canSkip`: for each hop, whether the workers would sit it out if they were asked to. */
export function waysOf(
  { cluster, blueprint }: Stage,
  groups: Group[],
  route: { version?: string; blueprint?: Blueprint }[],
  skips = false,
): { ways: Way[]; canSkip: boolean[]; checks: Check[] } {
  const underWay = chainUnderWay(cluster, groups[0]);
  const controlPlane = (underWay ? groups[0]?.version : topologyVersionOf(cluster)) ?? '';
  const start = { controlPlane, underWay, workers: ascending(groups.slice(1).map(({ version }) => version))[0] };
  let last: Station = { version: controlPlane, clusterClass: blueprint.clusterClass };
  const stations = route.map(({ version, blueprint: next }) => {
    const stays = !version || sameVersion(version, last.version);
    last = {
      version: stays ? last.version : withVendorSuffix(last.version, version),
      clusterClass: next?.clusterClass ?? last.clusterClass,
    };
    return last;
  });
  const [{ ends, checks }, skipping] = [legsOf(stations, start, skips), legsOf(stations, start, true)];
  const ways = stations.map(({ version: to }, index) => {
    const end = ends[index] ?? index;
    const isChained = end > index || ends[index - 1] === end || (underWay !== undefined && end === ends[0]);
    return { from: stations[index - 1]?.version ?? controlPlane, to, asked: stations[end]?.version ?? to, isChained };
  });
  const isPossible = !skipping.checks.some(({ level }) => level === 'fail');
  return {
    ways,
    canSkip: skipping.ends.map((end, index) => isPossible && end > index),
    checks: [
      ...checks,
      ...checkUnderWay(nameOf(cluster), start, route[0]?.version && ways[0]?.asked),
      ...(underWay && groups[0] && ways[0]?.asked !== controlPlane ? checkStepEnds(groups[0]) : []),
    ],
  };
}

/** Without `skips` every hop is a leg of its own, except those of a chain that is under way. */
function legsOf(stations: Station[], start: LegsStart, skips: boolean): Legs {
  const { ends, checks }: Legs = { ends: [], checks: [] };
  let { controlPlane, workers, underWay } = start;
  while (ends.length < stations.length) {
    const first = ends.length;
    const rest = stations.slice(first);
    const isAtOwn = sameVersion(rest[0]?.version, controlPlane);
    const [written, lowest] = [underWay, workers];
    const length = written
      ? Math.max(1, rest.filter(({ version }) => compareKubernetes(version, written) <= 0).length)
      : skips && lowest && !isAtOwn
        ? longestLeg(rest, lowest, checks)
        : 1;
    const leg = rest.slice(0, length);
    if (length > 1) checks.push(...checkWay(leg, controlPlane, written === undefined));
    ends.push(...leg.map(() => first + length - 1));
    controlPlane = leg.at(-1)?.version ?? controlPlane;
    workers &&= controlPlane;
    underWay = undefined;
  }
  return { ends, checks };
}

function longestLeg(rest: Station[], workers: string, checks: Check[]): number {
  for (const [index, station] of rest.entries()) {
    const next = rest[index + 1];
    if (!next || !canStay(workers, next.version)) return index + 1;
    const cannot = checkChains(station);
    checks.push(...cannot);
    const lacking = rest
      .slice(0, index + 1)
      .find(({ clusterClass }) => !offeredBy(clusterClass).includes(next.version));
    if (!lacking) continue;
    // A version that a hop's own class lacks is refused for that.
    if (cannot.length === 0 && lacking.clusterClass !== next.clusterClass) {
      const text = say`The workers stop at ${{ version: station.version }}, since ${{ object: nameOf(lacking.clusterClass) }} does not offer ${{ next: next.version }}.`;
      const remedy = advice`If the new class offers the versions on the way, move to it sooner: ${classOption(next.clusterClass.metadata.name, lacking.version)}.`;
      checks.push(warning('skip/stop-for-class', text, remedy));
    }
    return index + 1;
  }
  return rest.length;
}

function offeredBy({ spec }: ClusterClass): string[] {
  return spec?.kubernetesVersions ?? [];
}

function checkChains({ clusterClass }: Station): Check[] {
  const [why, object] = [whyNoSkipping(clusterClass.spec ?? {}), nameOf(clusterClass)];
  if (!why) return [];
  if (why === 'extension') {
    const text = say`An extension of ${{ object }} decides where the workers stop, so pawl cannot tell how often they would roll.`;
    const remedy = advice`Give the class spec.kubernetesVersions in place of the extension. Or ${WITHOUT}.`;
    return [failure('skip/extension-decides', text, remedy)];
  }
  const text = say`${{ object }} lists no spec.kubernetesVersions, so Cluster API moves its clusters one minor at a time, workers and all.`;
  const remedy = advice`List the versions there, which takes Cluster API ${CHAINS_SINCE} or later. Or ${WITHOUT}.`;
  return [failure('skip/class-lists-no-versions', text, remedy)];
}

/** The controller takes the last version that the class lists of each minor, whatever the request says. */
function checkWay(leg: Station[], from: string, canLeaveOut: boolean): Check[] {
  const target = leg.at(-1)?.version ?? from;
  return leg.flatMap(({ version, clusterClass }, index) => {
    const before = leg[index - 1]?.version ?? from;
    if (index === 0 && sameVersion(version, from)) return [];
    const taken = offeredBy(clusterClass).findLast(
      (each) => sameMinor(each, minorOf(before, 1)) && compareKubernetes(each, target) <= 0,
    );
    // A minor that the hops lack is refused for that.
    if (sameVersion(taken, version) || (!sameMinor(version, before) && !sameMinor(taken, version))) return [];
    const text = say`On its way to ${{ target }}, Cluster API does not stop at ${{ version }}: of each new minor it takes the last version that ${{ object: nameOf(clusterClass) }} lists.`;
    const way = sameMinor(version, before)
      ? advice`Give ${option('via')} only for the minors in between`
      : advice`Name that one, with ${option('via', [{ version: taken }], ['--via', taken ?? ''])}`;
    return failure('skip/other-way', text, canLeaveOut ? advice`${way}. Or ${WITHOUT}.` : advice`${way}.`);
  });
}

/** What a chain that is under way means for a plan. `to` is where the plan's first leg ends, if it has a version. */
function checkUnderWay(object: string, { controlPlane, underWay }: LegsStart, to: string | undefined): Check[] {
  if (!underWay) return [];
  const state = say`${{ object }} asks for ${{ asked: underWay }}, and its control plane has got as far as ${{ controlPlane }}.`;
  if (!to) {
    const remedy = advice`Go on with ${versionOption(underWay)}, or stay with ${versionOption(controlPlane)}.`;
    return [failure('skip/unfinished', say`${state} Cluster API changes nothing else meanwhile.`, remedy)];
  }
  if (compareKubernetes(to, underWay) >= 0) return [];
  const text = say`${state} To end at ${{ version: to }}, pawl lowers spec.topology.version, and switches Cluster API's check of that field off for the write. No Machine is downgraded.`;
  return [warning('skip/ends-early', text)];
}

function checkStepEnds(controlPlane: Group): Check[] {
  const [{ name: object, version }, { outdated, wrongKubelet }] = [controlPlane, assess(controlPlane)];
  if (outdated === 0 && !wrongKubelet) return [];
  const text = say`${{ object }} has not finished its rollout to ${{ version }}, and Cluster API gives it no other image until it has.`;
  const remedy = advice`If it is stuck, mend it first, with ${versionOption(version)} and an ${option('image')} that works.`;
  return [warning('skip/step-unfinished', text, remedy)];
}

/**
 * For a hop that ends a chain at the control plane's version, and gives it no image. A run that was superseded or
 * terminated may have left the Cluster with the next minor's.
 */
export function checkKeepsImage({ group, objects }: Made, stages: [Stage, Stage], imageFields?: ImageFields): Check[] {
  const [image, left] = stages.map((stage) => {
    const made = externalPatchOf(stage.blueprint) ? undefined : render(stage, group, 'infrastructure', group.version);
    return made && !isUnknown(made) ? pinnedImage(made.template, made.spec, imageFields) : undefined;
  });
  const [template] = objects.infrastructure;
  const live = template && pinnedImage(template, dig(template, ...TEMPLATE_SPEC), imageFields);
  if (!live || !image || image !== left || image === live) return [];
  const text = say`${{ object: group.name }} stays at ${{ version: group.version }} and has the image ${{ live }}, but the Cluster would now give it ${{ image }}, which may be a later minor's.`;
  const remedy = advice`Give ${option('image', live)}, and the class and the other variables that it had.`;
  return [failure('skip/image-of-later-hop', text, remedy)];
}

/** The controller hands a control plane nothing new until it takes its next version. */
export function cannotChangeOnTheWay(object: string, version: string): Check {
  const text = say`Cluster API gives ${{ object }} no new class or variables at ${{ version }} while a later version is asked for.`;
  return failure(
    'skip/change-on-the-way',
    text,
    advice`Leave that hop out of ${option('via')}, or make its change first, with ${versionOption(version)}.`,
  );
}

/** `stage` is that of a hop on the way, in which the control plane gets `version`. */
export function checkReadsClusterVersion(stage: Stage, controlPlane: Group, version: string, asked: string): Check[] {
  const specsFor = (headingFor: string) =>
    SLOTS.map((slot) => dig(render({ ...stage, headingFor }, controlPlane, slot, version), 'spec'));
  if (same(specsFor(version), specsFor(asked))) return [];
  const text = say`${{ object: nameOf(stage.blueprint.clusterClass) }} makes the control plane from builtin.cluster.topology.version, which would already be ${{ asked }} while that moves to ${{ version }}.`;
  const remedy = advice`Have its patches read builtin.controlPlane.version. Or ${WITHOUT}.`;
  return [failure('skip/class-reads-last-version', text, remedy)];
}
