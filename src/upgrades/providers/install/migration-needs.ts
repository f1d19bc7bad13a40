import {
  type Crd,
  listedVersionsOf,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
} from '../../../kube/crds.js';
import { type KubeObject, type ManagedFieldsEntry, versionOf } from '../../../kube/objects.js';

export interface MigrationNeeds {
  /** Objects may be stored in a version that the new CRD does not serve. */
  rewrite: boolean;
  /** A version goes away, and `managedFields` that name it would break server-side apply. */
  clean: boolean;
}

export function migrationNeeds(live: Crd, wanted: Crd): MigrationNeeds | undefined {
  const [served, listed] = [servedVersionsOf(wanted), listedVersionsOf(wanted)];
  const rewrite = storedVersionsOf(live).some(
    (version) => version !== storageVersionOf(live) && !served.includes(version),
  );
  const clean = live.spec.versions.some(
    ({ name, served: was }) => !listed.includes(name) || (was && !served.includes(name)),
  );
  return rewrite || clean ? { rewrite, clean } : undefined;
}

/** No migration can help: the version to which objects would be rewritten is one that the new CRD lacks. */
export function dropsStorageVersion(live: Crd, wanted: Crd): boolean {
  return !listedVersionsOf(wanted).includes(storageVersionOf(live));
}

/** The object's `managedFields` without entries for versions that go away; undefined where it has none. */
export function cleanedManagedFields(object: KubeObject, wanted: Crd): ManagedFieldsEntry[] | undefined {
  const entries = object.metadata.managedFields ?? [];
  const lasting = [...servedVersionsOf(wanted), versionOf(object.apiVersion)];
  const kept = entries.filter(({ apiVersion = '' }) => lasting.includes(versionOf(apiVersion)));
  if (kept.length === entries.length) return undefined;
  if (kept.length > 0) return kept;
  // With no entry at all, the next apply would hand every field to a made-up manager, and could never drop one.
  const fieldsV1 = { 'f:metadata': { 'f:name': {} } };
  return [{ ...entries[0], subresource: undefined, apiVersion: object.apiVersion, fieldsV1 }];
}
