import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Crd, typeOf } from '../../../kube/crds.js';
import { needsConversion } from '../../../kube/errors.js';
import { type KubeObject, type KubeType, nameOf, type ObjectIndex } from '../../../kube/objects.js';
import { failure, finding, orPass, unknown, warning } from '../../../run/checks.js';
import { CLUSTER_CRD, type Cluster, contractsOf, findCrd } from '../clusters.js';
import { BRING_IT_UP, type CrdChange, STOP_BETWEEN, typesOf, typesThatGoAway } from './objects.js';

const NAME = 'clusterclass-patches';
const REMEDY = 'Keep the selectors in step with the template references, or these clusters roll without the patches.';

type ClusterClass = KubeObject & { spec?: { patches?: { definitions?: { selector?: KubeType }[] }[] } };

/** Finds patches whose selector would stop matching, so that clusters would roll without them, and templates out of reach. */
export async function checkClusterClasses(kube: KubeClient, changes: CrdChange[], live: ObjectIndex): Promise<Check[]> {
  const going = typesThatGoAway(changes);
  const bumped = changes.filter(({ live: was, wanted }) =>
    contractVersionsOf(wanted).some((each) => !contractVersionsOf(was).includes(each)),
  );
  const outdated = typesOf(bumped, (each) => contractVersionsOf(each.live));
  const classCrd = findCrd(live.values(), 'clusterclasses.cluster.x-k8s.io');
  const clusterCrd = findCrd(live.values(), CLUSTER_CRD);
  const passed = 'No ClusterClass names a version that is replaced.';
  if (!classCrd || !clusterCrd || going.size + bumped.length === 0) return orPass(NAME, [], passed);

  try {
    const findings: Check[] = [];
    let clusters: KubeObject[] | undefined;
    for (const clusterClass of await kube.list(typeOf(classCrd))) {
      const selecting = (types: Set<string>) =>
        selectorsOf(clusterClass).filter(({ apiVersion, kind }) => types.has(`${apiVersion}/${kind}`));
      findings.push(...checkReferences(clusterClass, going));
      const lost = selecting(going);
      const affected = lost.length > 0 ? lost : selecting(outdated);
      if (affected.length === 0) continue;
      clusters ??= await kube.list(typeOf(clusterCrd));
      const users = clusters.filter((cluster) => usesClass(cluster, clusterClass)).map(nameOf);
      const types = [...new Set(affected.map(({ apiVersion, kind }) => `${kind} ${apiVersion}`))];
      const change = lost.length > 0 ? 'goes away' : 'gets a newer version';
      const text = say`${{ object: nameOf(clusterClass) }} has patches for ${{ types }}, which ${change}. It is used by: ${users.length > 0 ? { clusters: users } : 'no Cluster'}.`;
      if (lost.length > 0) findings.push(failure('clusterclass-patches/version-removed', text, REMEDY));
      else findings.push(warning('clusterclass-patches/newer-version', text, REMEDY));
    }
    return orPass(NAME, findings, passed);
  } catch (error) {
    if (!needsConversion(error)) throw error;
    const text = 'ClusterClasses cannot be read while the core provider is down.';
    // With no version that goes away, a patch could at most earn a warning.
    return going.size > 0
      ? [unknown('clusterclass-patches/core-down', text, BRING_IT_UP)]
      : [finding('unchecked', 'clusterclass-patches/core-down', text)];
  }
}

/** Cluster API reads a template in the version that the class names. */
function checkReferences(clusterClass: ClusterClass, going: Set<string>): Check[] {
  const lost = referencesOf(clusterClass).filter(({ apiVersion, kind }) => going.has(`${apiVersion}/${kind}`));
  const types = [...new Set(lost.map(({ apiVersion, kind }) => `${kind} ${apiVersion}`))];
  const text = say`${{ object: nameOf(clusterClass) }} refers to templates as ${{ types }}, which goes away.`;
  const remedy = `Move the references and the patches' selectors to the newer version together. ${STOP_BETWEEN}`;
  return lost.length > 0 ? [failure('clusterclass-patches/reference-removed', text, remedy)] : [];
}

/** The references to its templates, which v1beta1 calls `ref` and v1beta2 `templateRef`. */
export function referencesOf({ spec }: ClusterClass): KubeType[] {
  const below = (value: unknown): KubeType[] =>
    Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, inner]) => {
      if (['patches', 'variables'].includes(key)) return [];
      return ['ref', 'templateRef'].includes(key) && inner?.apiVersion ? [inner as KubeType] : below(inner);
    });
  return below(spec);
}

function contractVersionsOf(crd: Crd): string[] {
  return contractsOf(crd).flatMap(([, versions]) => versions);
}

export function selectorsOf({ spec }: ClusterClass): KubeType[] {
  const definitions = (spec?.patches ?? []).flatMap((patch) => patch.definitions ?? []);
  return definitions.flatMap(({ selector }) => (selector?.apiVersion ? [selector] : []));
}

function usesClass(cluster: Cluster, { metadata }: ClusterClass): boolean {
  const { classRef, class: name, classNamespace } = cluster.spec?.topology ?? {};
  const namespace = classRef?.namespace || classNamespace || cluster.metadata.namespace;
  return (classRef?.name ?? name) === metadata.name && namespace === metadata.namespace;
}
