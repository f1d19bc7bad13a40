/** The patches that start a rollout. Each is computed from the live object, and is undefined where it has been made. */
import { dig, type JsonObject, type KubeObject, versionOf } from '../../../kube/objects.js';
import { startsWith } from '../../../kube/paths.js';
import { sameVersion } from '../../../lib/kubernetes-versions.js';
import { type ConfigEdits, type Hop, type Move, movesMinor, movesVersion, touchesMachines } from '../pinned.js';
import { hasAnnotation, isHeldByPawl, KUBEADM_CONTROL_PLANE, PAUSED, TEMPLATE_SPEC } from './contract.js';
import { applyEdits, type Edit, editsBetween, mismatches, patchBetween, patchFor, same } from './edits.js';
import { type Group, hasAdoptedMachines, SLOTS } from './group.js';
import { PAUSED_BY_PAWL } from './pool-marks.js';
import { endsChain, topologyVersionOf, withHop, withOwnHold, withVersionCheck } from './topology.js';
import type { Cluster } from './types.js';

export function annotate(key: string, value: string | null): Edit {
  return { path: ['metadata', 'annotations', key], value };
}

/** Version and templates in one write: apart, machines would roll twice, once with an image that does not fit. */
export function groupPatch(group: Group, move: Move, more: Edit[] = []): JsonObject | undefined {
  const { version = null } = move.to;
  const versionPath = [...(group.role === 'controlPlane' ? ['spec'] : TEMPLATE_SPEC), 'version'];
  const edits: Edit[] = sameVersion(group.version, move.to.version) ? [] : [{ path: versionPath, value: version }];
  for (const slot of SLOTS) {
    const { path, ref } = group.templates[slot] ?? {};
    if (!path || ref?.name === move.to[slot]) continue;
    edits.push({ path: [...path, 'name'], value: move.to[slot] });
    // A v1beta1 reference may pin the old object.
    for (const field of ['uid', 'resourceVersion']) edits.push({ path: [...path, field], value: null });
  }
  if (move.config && stateOfConfig(group.object, move.config) !== 'end') {
    edits.push(...move.config.edits);
    // Until the new configuration has its data, a provider would launch instances with the old one's.
    if (group.role === 'pool') edits.push({ path: [...TEMPLATE_SPEC, 'bootstrap', 'dataSecretName'], value: null });
  }
  return patchFor(group.object, [...edits, ...more]);
}

/** An edit replaces a list whole, so it must not be made over what someone else has put there since the plan. */
export function stateOfConfig(object: KubeObject, { edits, undo, via }: ConfigEdits): 'start' | 'end' | 'foreign' {
  const missing = (wanted: Edit[]) => editsBetween(object, applyEdits(object, wanted));
  if (missing(edits).length === 0) return 'end';
  if ([undo, ...(via ? [via] : [])].some((start) => missing(start).length === 0)) return 'start';
  // The API server may have added defaults to an object that an edit has made.
  const isDefaulted = ({ path, value }: Edit) =>
    value === null
      ? edits.some((edit) => path.length > edit.path.length && startsWith(path, edit.path))
      : mismatches(value, dig(object, ...path)).length === 0;
  return missing(edits).every(isDefaulted) ? 'end' : 'foreign';
}

export const ROLLOUT_AFTER_PATHS = { v1beta1: ['spec', 'rolloutAfter'], later: ['spec', 'rollout', 'after'] };

/** KubeadmControlPlane takes a Machine that names no template to match any, so only a date replaces it. */
export function replacingAdopted(group: Group, move: Move, now = new Date().toISOString()): Edit[] {
  const { object } = group;
  if (!touchesMachines(move)) return [];
  if (!hasAdoptedMachines(group) || object.kind !== KUBEADM_CONTROL_PLANE || movesVersion(move)) return [];
  const path = ROLLOUT_AFTER_PATHS[versionOf(object.apiVersion) === 'v1beta1' ? 'v1beta1' : 'later'];
  return [{ path, value: now.replace(/\.\d+Z$/, 'Z') }];
}

/** A pool's image and version are in two objects, so the provider's is paused until both are written. */
export function providerPoolPatch(live: KubeObject, edits: Edit[]): JsonObject | undefined {
  return patchFor(live, edits) && patchFor(live, [...edits, annotate(PAUSED, ''), annotate(PAUSED_BY_PAWL, '')]);
}

export function unpausePatch(live: KubeObject): JsonObject | undefined {
  const ours = hasAnnotation(live, PAUSED_BY_PAWL);
  return ours ? patchFor(live, [annotate(PAUSED, null), annotate(PAUSED_BY_PAWL, null)]) : undefined;
}

/** On a patch hop the same write holds the workers, which would otherwise follow with no moment for a pause. */
export function topologyPatch(cluster: Cluster, { topology, moves, holdsWorkers }: Hop): JsonObject | undefined {
  let next = topology ? withHop(cluster, topology) : cluster;
  if (topology && endsChain(topology) && topologyVersionOf(cluster) !== topology.to)
    next = withVersionCheck(next, false);
  // The last hop of a chain may have nothing else to write.
  const begins = !same(next, cluster) || (isHeldByPawl(cluster) && topology?.step === topology?.to);
  const holds = begins && moves.some(movesVersion) && (holdsWorkers ?? !moves.some(movesMinor));
  return patchBetween(cluster, holds ? withOwnHold(next, true) : next);
}
