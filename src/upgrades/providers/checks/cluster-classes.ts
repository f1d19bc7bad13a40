import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Crd, typeOf } from '../../../kube/crds.js';
import { needsConversion } from '../../../kube/errors.js';
import { groupOf, type KubeObject, type KubeType, nameOf, versionOf } from '../../../kube/objects.js';
import { failure, finding, orPass, warning } from '../../checks.js';
import { CLUSTER_CRD, type Cluster, findCrd } from '../clusters.js';
import type { ObjectIndex } from '../install/object-index.js';
import { type CrdChange, typesThatGoAway } from './objects.js';

const NAME = 'clusterclass-patches';
const REMEDY = 'Keep the selectors in step with the template references, or these clusters roll without the patches.';

type ClusterClass = KubeObject & { spec?: { patches?: { definitions?: { selector?: KubeType }[] }[] } };

/** Finds patches whose selector would stop matching, so that clusters would roll without them. */
export async function checkClusterClasses(kube: KubeClient, changes: CrdChange[], live: ObjectIndex): Promise<Check[]> {
  const going = typesThatGoAway(changes);
  const bumped = changes.filter(({ live: was, wanted }) =>
    contractVersionsOf(wanted).some((each) => !contractVersionsOf(was).includes(each)),
  );
  const [classCrd, clusterCrd] = ['clusterclasses.cluster.x-k8s.io', CLUSTER_CRD].map((name) =>
    findCrd(live.values(), name),
  );
  const passed = 'No ClusterClass patch names a version that is replaced.';
  if (!classCrd || !clusterCrd || going.size + bumped.length === 0) return orPass(NAME, [], passed);

  const isSuperseded = ({ apiVersion, kind }: KubeType) =>
    bumped.some(
      ({ live: was }) =>
        was.spec.names.kind === kind &&
        was.spec.group === groupOf(apiVersion) &&
        contractVersionsOf(was).includes(versionOf(apiVersion)),
    );
  try {
    const findings: Check[] = [];
    let clusters: KubeObject[] | undefined;
    for (const clusterClass of await kube.list(typeOf(classCrd))) {
      const selectors = selectorsOf(clusterClass);
      const lost = selectors.filter(({ apiVersion, kind }) => going.has(`${apiVersion}/${kind}`));
      const affected = lost.length > 0 ? lost : selectors.filter(isSuperseded);
      if (affected.length === 0) continue;
      clusters ??= await kube.list(typeOf(clusterCrd));
      const users = clusters.filter((cluster) => usesClass(cluster, clusterClass)).map(nameOf);
      const types = [...new Set(affected.map(({ apiVersion, kind }) => `${kind} ${apiVersion}`))];
      const patches = say`${{ object: nameOf(clusterClass) }} has patches for ${{ types }}`;
      const usedBy = say`It is used by: ${users.length > 0 ? { clusters: users } : 'no Cluster'}.`;
      findings.push(
        lost.length > 0
          ? failure('clusterclass-patches/version-removed', say`${patches}, which goes away. ${usedBy}`, REMEDY)
          : warning(
              'clusterclass-patches/newer-version',
              say`${patches}, which gets a newer version. ${usedBy}`,
              REMEDY,
            ),
      );
    }
    return orPass(NAME, findings, passed);
  } catch (error) {
    if (!needsConversion(error)) throw error;
    const text = 'ClusterClasses cannot be read while the core provider is down.';
    return [finding('deferred', 'clusterclass-patches/core-down', text)];
  }
}

/** The API versions that the CRD's contract labels offer to Cluster API. */
function contractVersionsOf({ metadata }: Crd): string[] {
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => /^cluster\.x-k8s\.io\/v\d/.test(key));
  return labels.flatMap(([, versions]) => versions.split('_'));
}

function selectorsOf({ spec }: ClusterClass): KubeType[] {
  const definitions = (spec?.patches ?? []).flatMap((patch) => patch.definitions ?? []);
  return definitions.flatMap(({ selector }) => (selector?.apiVersion ? [selector] : []));
}

function usesClass(cluster: Cluster, { metadata }: ClusterClass): boolean {
  const { classRef, class: name, classNamespace } = cluster.spec?.topology ?? {};
  const namespace = classRef?.namespace || classNamespace || cluster.metadata.namespace;
  return (classRef?.name ?? name) === metadata.name && namespace === metadata.namespace;
}
