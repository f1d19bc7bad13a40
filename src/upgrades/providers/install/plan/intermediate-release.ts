import { listed, say } from '../../../../api/reasons.js';
import type { Check } from '../../../../api/run.js';
import { type Crd, isCrd, storageVersionOf } from '../../../../kube/crds.js';
import { type KubeObject, keyOf } from '../../../../kube/objects.js';
import { MissingVariables } from '../../../../releases/render/render.js';
import { failure } from '../../../checks.js';
import { indexOf } from '../installation.js';
import { dropsStorageVersion } from '../migration-needs.js';
import type { Source } from '../settings/render.js';
import { placeholderFor } from '../settings/variables.js';

/** A release with its defaults, and a placeholder for each required variable: enough to read its CRDs and images. */
export async function renderDefaults(source: Source, version: string): Promise<KubeObject[]> {
  const rendered = await source.render(version, { defaultsOnly: true }).catch((error: unknown) => {
    if (!(error instanceof MissingVariables)) throw error;
    const fallback = (name: string) => (error.names.includes(name) ? placeholderFor(0) : undefined);
    return source.render(version, { defaultsOnly: true, fallback });
  });
  return rendered.objects;
}

export async function crdsOfRelease(source: Source, version: string): Promise<Crd[]> {
  return (await renderDefaults(source, version)).filter(isCrd);
}

/** Those of the current CRDs whose objects the next release could not read. */
export function strandedBy(current: Crd[], next: Crd[]): Crd[] {
  const wanted = indexOf(next);
  return current.filter((crd) => {
    const successor = wanted.get(keyOf(crd));
    return successor && dropsStorageVersion(crd, successor);
  });
}

/** The CRDs after a release is installed. One that it lacks stays as it is. */
export function crdsAfter(current: Crd[], next: Crd[]): Crd[] {
  return [...indexOf([...current, ...next]).values()];
}

export function strandedCheck(release: string, stranded: Crd[], remedy?: string): Check {
  const versions = [...new Set(stranded.map(storageVersionOf))];
  const names = stranded.map((crd) => crd.metadata.name);
  const text = say`${{ release }} drops ${{ versions }}, in which the objects of ${{ crds: listed(names, 3) }} are stored.`;
  const none = `First install a release that still has ${listed(versions)} and stores a newer version; the repository lists none.`;
  return failure('stored-version/dropped', text, remedy ?? none);
}
