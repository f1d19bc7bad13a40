/** Decides the hops of a ClusterClass cluster, which is changed only through `spec.topology`. Pure. */
import { Refusal } from '../../../api/errors.js';
import { didYouMean } from '../../../api/suggest.js';
import { dig, type KubeObject, nameOf } from '../../../kube/objects.js';
import type { Path } from '../../../kube/paths.js';
import type { Findings } from '../checks/findings.js';
import { listAt, TEMPLATE_SPEC, textAt } from '../cluster/contract.js';
import { speltLike } from '../cluster/distributions.js';
import { applyEdits, parsePath, same } from '../cluster/edits.js';
import { imagePathsOf } from '../cluster/images.js';
import type { Group } from '../cluster/observe.js';
import { type Schema, typed } from '../cluster/schema.js';
import {
  CONCURRENCY,
  holdOf,
  scopeOf,
  TOPOLOGY_VERSION,
  upgradeHookOf,
  variableOf,
  withVariable,
} from '../cluster/topology.js';
import { sameVersion } from '../cluster/versions.js';
import type { UpgradeWorkloadClusterInput } from '../input.js';
import type { Hop, Move, VariableChange } from '../pinned.js';
import { type HopRequest, withVersion } from './route.js';
import { groupNamed } from './targets.js';

export interface Topology {
  cluster: KubeObject;
  clusterClass: KubeObject;
  /** Those that the topology owns. */
  groups: Group[];
}

type Scope = VariableChange['scope'];

export function planTopologyHops(
  topology: Topology,
  input: UpgradeWorkloadClusterInput,
  stops: HopRequest[],
  findings: Findings,
): Hop[] {
  checkRequest(topology, input, findings);
  const { groups } = topology;
  const imagePath = findings.attempt(() => imageVariableOf(topology, input, stops));
  const versions = new Map(groups.map((group) => [group, group.version]));
  let { cluster } = topology;
  return stops.map((stop) => {
    const before = cluster;
    const from = textAt(before, ...TOPOLOGY_VERSION) ?? '';
    const to = !stop.version || sameVersion(stop.version, from) ? from : speltLike(from, stop.version);
    const isPinned = imagePath && dig(variableOf(before, 'cluster', String(imagePath[0])), ...imagePath.slice(1));
    const image = withVersion(stop.image ?? (isPinned ? stop.listedImage : undefined), to);
    const touched = new Map<string, { scope: Scope; name: string }>();
    const assign = (scope: Scope, path: Path, value: unknown) => {
      cluster = assigned({ ...topology, cluster }, scope, path, value);
      touched.set(JSON.stringify([scope, path[0]]), { scope, name: String(path[0]) });
    };
    if (image && imagePath) findings.attempt(() => assign('cluster', imagePath, image));
    for (const { target, path, value } of stop.set) {
      findings.attempt(() => {
        const scope = (target && scopeOf(groupNamed(groups, target, 'set'))) || 'cluster';
        assign(scope, parsePath(path), withVersion(value, to) ?? null);
      });
    }
    cluster = applyEdits(cluster, [{ path: TOPOLOGY_VERSION, value: to }]);
    const variables = [...touched.values()]
      .map(({ scope, name }) => ({
        scope,
        name,
        before: variableOf(before, scope, name),
        after: variableOf(cluster, scope, name),
      }))
      .filter((each) => !same(each.before, each.after));

    let imageTaken = false;
    const moves = groups.map((group): Move => {
      const differs = (path: Path) => !same(seenBy(before, group, path), seenBy(cluster, group, path));
      const varies = variables.some(({ name }) => differs([name]));
      const [version, hold] = [versions.get(group), holdOf(cluster, group)];
      if (hold) checkHold(group, hold, { version, from, to, varies }, findings);
      const stays = hold && version !== to;
      if (imagePath && from !== to && !stays && !differs(imagePath)) {
        notePinnedImage(group, seenBy(cluster, group, imagePath), to, stops.length > 1, findings);
      }
      imageTaken ||= Boolean(imagePath && !stays && differs(imagePath) && seenBy(cluster, group, imagePath) === image);
      versions.set(group, stays ? version : to);
      return {
        id: group.id,
        from: { version },
        to: { version: versions.get(group) },
        ...(varies && !stays && { varies }),
      };
    });
    const hook = from !== to && upgradeHookOf(cluster);
    if (hook) {
      findings.fail(
        'hold',
        `The annotation ${hook} holds the upgrade of ${nameOf(cluster)}.`,
        'Have its owner remove it.',
      );
    }
    return {
      version: stop.version,
      moves,
      templates: [],
      topology: { from, to, variables, image: imageTaken ? image : undefined },
    };
  });
}

function checkRequest(
  { cluster, clusterClass }: Topology,
  input: UpgradeWorkloadClusterInput,
  findings: Findings,
): void {
  const refuse = (what: string, remedy: string) =>
    findings.fail('topology', `${nameOf(cluster)} has a ClusterClass, so ${what}.`, remedy);
  if (input.rotate) refuse('the topology controller rotates its templates', 'Leave out --rotate.');
  if (input.order?.length) refuse('its pools roll in the order of spec.topology.workers', 'Leave out --order.');
  if (input.concurrency) refuse(`its annotation ${CONCURRENCY} sets the concurrency`, 'Leave out --concurrency.');
  const offered = listAt<string>(clusterClass, 'spec', 'kubernetesVersions');
  for (const version of [...(input.via ?? []).map((each) => each.version), input.version]) {
    if (!version || offered.length === 0 || offered.includes(version)) continue;
    findings.fail(
      'topology',
      `${nameOf(clusterClass)} does not offer ${version}.`,
      `It offers: ${offered.join(', ')}.`,
    );
  }
}

/** A variable's value for one group: its override, else the Cluster's. */
function seenBy(cluster: KubeObject, group: Group, [name, ...inner]: Path): unknown {
  const own = variableOf(cluster, scopeOf(group) ?? 'cluster', String(name));
  return dig(own ?? variableOf(cluster, 'cluster', String(name)), ...inner) ?? null;
}

function assigned({ cluster, clusterClass }: Topology, scope: Scope, path: Path, value: unknown): KubeObject {
  const schemas = new Map<string | undefined, unknown>();
  for (const each of listAt(clusterClass, 'status', 'variables')) {
    schemas.set(textAt(each, 'name'), dig(each, 'definitions', 0, 'schema', 'openAPIV3Schema'));
  }
  for (const each of listAt(clusterClass, 'spec', 'variables')) {
    schemas.set(textAt(each, 'name'), dig(each, 'schema', 'openAPIV3Schema'));
  }
  const name = String(path[0]);
  if (!schemas.has(name)) {
    const known = [...schemas.keys()].map(String);
    throw new Refusal({
      check: 'set',
      message: `${nameOf(clusterClass)} has no variable ${name}.`,
      remedy: didYouMean(name, known) ?? `Its variables are: ${known.join(', ') || 'none'}.`,
    });
  }
  const edit = typed({ path, value }, { properties: { [name]: schemas.get(name) as Schema } }, nameOf(clusterClass));
  // An override replaces the whole variable, so a new one starts as a copy of the Cluster's.
  const current = variableOf(cluster, scope, name) ?? variableOf(cluster, 'cluster', name);
  return withVariable(cluster, scope, name, dig(applyEdits({ [name]: current }, [edit]), name) ?? null);
}

/** There is no standard image variable, but the class's patches show which one ends up in an image field. */
function imageVariableOf({ clusterClass, groups }: Topology, input: UpgradeWorkloadClusterInput, stops: HopRequest[]) {
  if (input.imageVariable) return parsePath(input.imageVariable);
  const types = groups.flatMap(({ templates }) => templates.infrastructure?.ref ?? []);
  const fields = new Set(types.flatMap(imagePathsOf).map((path) => `/${[...TEMPLATE_SPEC, ...path].join('/')}`));
  const patches = listAt(clusterClass, 'spec', 'patches')
    .flatMap((patch) => listAt(patch, 'definitions'))
    .flatMap((definition) => listAt(definition, 'jsonPatches'))
    .filter((patch) => fields.has(textAt(patch, 'path') ?? ''));
  const names = [...new Set(patches.flatMap((patch) => textAt(patch, 'valueFrom', 'variable') ?? []))];
  const [only, other] = names.filter((name) => !name.startsWith('builtin.'));
  if (only && !other) return parsePath(only);
  if (!stops.some(({ image }) => image)) return undefined;
  throw new Refusal({
    check: 'image',
    message: `pawl cannot tell which variable of ${nameOf(clusterClass)} holds the image${other ? `: ${names.join(' or ')}` : ''}.`,
    remedy: 'Name it with --image-variable. If the class derives the image from the version, leave out --image.',
  });
}

function notePinnedImage(group: Group, image: unknown, version: string, several: boolean, findings: Findings): void {
  if (!image) return;
  findings.add(
    several ? 'fail' : 'warn',
    'pinned-image',
    `${nameOf(group.object)} moves to ${version}, but keeps its pinned image ${image}.`,
    'Give each hop its image with --image and --via VERSION=IMAGE, and an override its own with --set POOL:VARIABLE=VALUE.',
  );
}

function checkHold(
  group: Group,
  hold: string,
  { version, from, to, varies }: { version: string | undefined; from: string; to: string; varies: boolean },
  findings: Findings,
): void {
  const held = `${nameOf(group.object)} is held at ${version} by ${hold}`;
  if (version !== from && from !== to) {
    const message = `${held}, and Cluster API refuses the step from ${from} to ${to} until every pool has ${from}.`;
    findings.fail('topology', message, 'Remove the hold, or go no further for now.');
  } else if (version !== to) {
    findings.warn('hold', `${held}, and stays there. Until it follows, it can neither scale up nor heal.`);
  } else if (varies) {
    const message = `${held}, but that stops only a change of version: this change of variables would roll it.`;
    findings.fail('hold', message, 'Change the variable for the other groups only: --set POOL:VARIABLE=VALUE.');
  }
}
