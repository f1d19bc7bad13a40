/** What a release's CRDs mean for the objects that are stored. Pure. */

import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import {
  type Crd,
  listedVersionsOf,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
} from '../../../kube/crds.js';
import { findIn, indexOf, type KubeObject, keyOf, type ManagedFieldsEntry, versionOf } from '../../../kube/objects.js';
import { failure } from '../../../run/checks.js';
import { crdsOf, type Installation } from './installation.js';

/** Undefined where the objects need nothing. With `rewrite`, some may be stored in a version that the new CRD does not serve. */
export function migrationNeeds(live: Crd, wanted: Crd): { rewrite: boolean } | undefined {
  const [served, listed] = [servedVersionsOf(wanted), listedVersionsOf(wanted)];
  const rewrite = storedVersionsOf(live).some(
    (version) => version !== storageVersionOf(live) && !served.includes(version),
  );
  // `managedFields` that name a version that goes away would break server-side apply.
  const clean = live.spec.versions.some(
    ({ name, served: was }) => !listed.includes(name) || (was && !served.includes(name)),
  );
  return rewrite || clean ? { rewrite } : undefined;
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

/** Those of the current CRDs whose objects the next release could not read. */
export function strandedBy(current: Crd[], next: Crd[]): Crd[] {
  const wanted = indexOf(next);
  return current.filter((crd) => dropsStorageVersion(crd, findIn(wanted, crd) ?? crd));
}

export function strandedCheck(release: string, stranded: Crd[], remedy?: string): Check {
  const versions = [...new Set(stranded.map(storageVersionOf))];
  const names = stranded.map((crd) => crd.metadata.name);
  const text = say`${{ release }} drops ${{ versions }}, in which the objects of ${{ crds: listed(names, 3) }} are stored.`;
  const none = `First install a release that still has ${listed(versions)} and stores a newer version; the repository lists none.`;
  return failure('stored-version/dropped', text, remedy ?? none);
}

/** For each hop, the CRDs whose objects must be rewritten or cleaned first. */
export function migrationsOf(hops: Installation[][], live: Crd[]): Crd[][] {
  const current = indexOf(live);
  return hops.map((hop) =>
    crdsOf(hop).filter((wanted) => {
      const old = findIn(current, wanted);
      const needs = old && migrationNeeds(old, wanted);
      const kept = old && !needs?.rewrite ? storedVersionsOf(old) : [];
      const storedVersions = [...new Set([...kept, storageVersionOf(old ?? wanted), storageVersionOf(wanted)])];
      current.set(keyOf(wanted), { ...wanted, status: { storedVersions } });
      return needs;
    }),
  );
}
