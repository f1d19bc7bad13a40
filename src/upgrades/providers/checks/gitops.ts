import { listed } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import { UnknownKindError } from '../../../kube/errors.js';
import { groupOf, type KubeObject, keyOf, nameOf, type ObjectRef, refOf } from '../../../kube/objects.js';
import type { Permission } from '../../../kube/permissions.js';
import { gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import type { PlanContext } from '../../../run/operation.js';
import { failure, orPass } from '../../checks.js';
import { deferredChecks } from '../dry-run/result.js';
import { type Installation, type ObjectIndex, touchedKeysOf } from '../install/installation.js';
import type { PlannedChange } from '../install/plan/change.js';

/** `rehearsed` are the findings of the other dry runs, with which these pass or fail. */
export function checkDryRuns(changes: PlannedChange[], rehearsed: Check[]): Check[] {
  const name = 'dry-run';
  const assessments = changes.flatMap((change) => change.assessments);
  const remedy = 'Correct the manifest, its variables, or the admission policy that refuses it.';
  const rejections = assessments.flatMap(({ rejected }) => (rejected ? failure(name, rejected, remedy) : []));
  const untried = assessments.flatMap(({ change, deferred }) => (change ? { what: change.object, deferred } : []));
  const failsAnyway = rehearsed.some((check) => check.name === name && check.level === 'fail');
  return [
    ...(failsAnyway
      ? rejections
      : orPass(name, rejections, 'The API server accepts every write that can be tried beforehand.')),
    ...deferredChecks(name, untried),
  ];
}

export async function checkGitOps(
  { kube }: PlanContext,
  installations: Installation[],
  live: ObjectIndex,
): Promise<Check[]> {
  const keys = new Set(installations.flatMap(touchedKeysOf));
  const touched = [...keys].flatMap((key) => live.get(key) ?? []);
  const owners = await concurrently(touched, (object) => gitOpsOwnerOf(kube, object));
  const owned = new Map<string, KubeObject[]>();
  for (const [index, object] of touched.entries()) {
    const owner = owners[index];
    const who = owner && !owner.suspended && `${owner.tool} (${owner.owner})`;
    if (who) owned.set(who, [...(owned.get(who) ?? []), object]);
  }
  const remedy = `Write the new manifests with --export DIR and commit them, or suspend that tool for the run. With the Cluster API Operator's objects in Git, pawl can commit too: give this cluster \`git: { url, branch, path }\` in the worker's configuration.`;
  const findings = [...owned].map(([who, objects]) =>
    failure('gitops', `${who} owns ${listed(objects.map(nameOf), 3)}, and would undo the change.`, remedy),
  );
  return orPass('gitops', findings, 'No active GitOps tool owns what would change.');
}

/** What it takes to write and delete these releases' objects. */
export async function permissionsFor(
  { kube }: PlanContext,
  installations: Installation[],
  live: ObjectIndex,
): Promise<Permission[]> {
  const needs = installations.flatMap(({ objects, changed, replaced, dropped }) => [
    ...objects.flatMap((object): [string, ObjectRef][] => {
      const key = keyOf(object);
      const verbs = replaced.includes(key) ? ['delete', 'create'] : !live.has(key) ? ['create'] : ['update'];
      return changed.includes(key) || object.kind === 'Deployment' ? verbs.map((verb) => [verb, refOf(object)]) : [];
    }),
    ...dropped.map((ref): [string, ObjectRef] => ['delete', ref]),
  ]);
  const permissions = await concurrently(needs, async ([verb, ref]): Promise<Permission[]> => {
    try {
      const { name: resource, namespaced } = await kube.resourceOf(ref);
      return [{ verb, group: groupOf(ref.apiVersion), resource, namespace: namespaced ? ref.namespace : undefined }];
    } catch (error) {
      if (error instanceof UnknownKindError) return [];
      throw error;
    }
  });
  return permissions.flat();
}
