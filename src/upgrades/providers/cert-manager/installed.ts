import type { KubeClient } from '../../../kube/client.js';
import { getCrd } from '../../../kube/crds.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { type Deployment, isDeployment, splitImage } from '../../../kube/workloads.js';
import { normalizeVersion } from '../../../lib/versions.js';
import { CERT_MANAGER, CERT_MANAGER_VERSION_ANNOTATION } from '../../../releases/labels.js';
import { belongsTo } from '../install/installation.js';
import type { LiveObjects } from '../install/live.js';
import { compareBuilds, releaseOf } from './rebuilds.js';

const CONTROLLER_LABELS = 'app.kubernetes.io/name=cert-manager';
const VERSION_ANNOTATIONS = [CERT_MANAGER_VERSION_ANNOTATION, 'certmanager.clusterctl.cluster.x-k8s.io/version'];

export type InstalledCertManager =
  | { managedBy: 'absent' | 'external'; running: string | undefined }
  | { managedBy: 'unclear'; running: string | undefined; why: string }
  | {
      managedBy: 'pawl';
      /** Going below it would be a downgrade. */
      version: string | undefined;
      /** The one that the controller runs, against whose defaults settings are told. */
      running: string | undefined;
      deployments: Deployment[];
    };

export async function findCertManager(kube: KubeClient, live: LiveObjects): Promise<InstalledCertManager> {
  const labelled = live.all.filter((object) => belongsTo(object, CERT_MANAGER));
  const controllers = await kube.list<Deployment>(DEPLOYMENT, { labels: CONTROLLER_LABELS });
  const others = { running: controllers[0] && tagOf(controllers[0]) };
  if (labelled.length === 0) {
    const exists = controllers.length > 0 || (await getCrd(kube, 'certificates.cert-manager.io'));
    return { ...others, managedBy: exists ? 'external' : 'absent' };
  }

  const deployments = labelled.filter(isDeployment);
  const helmOwned = deployments.find(({ metadata }) => metadata.annotations?.['meta.helm.sh/release-name']);
  const foreign = controllers.find((each) => !belongsTo(each, CERT_MANAGER) && !markerOf(each));
  const why = helmOwned
    ? `${nameOf(helmOwned)} has both clusterctl's labels and Helm's`
    : foreign && `some of it has clusterctl's labels, but ${nameOf(foreign)} does not`;
  if (why) return { ...others, managedBy: 'unclear', why };

  const version = installedVersionOf(labelled);
  const running = (controllers[0] && buildRunBy(controllers[0])) ?? version;
  return { managedBy: 'pawl', version, running, deployments };
}

/** The highest version that any marker or image among clusterctl's cert-manager objects shows. */
export function installedVersionOf(objects: KubeObject[]): string | undefined {
  const labelled = objects.filter((object) => belongsTo(object, CERT_MANAGER));
  const shown = [...labelled.filter(isDeployment).map(tagOf), ...labelled.map(markerOf)];
  return shown
    .filter((version) => version !== undefined)
    .sort(compareBuilds)
    .at(-1);
}

/** The image says which release it is, and the marker which build of that. */
function buildRunBy(controller: Deployment): string | undefined {
  const [tag, marker] = [tagOf(controller), markerOf(controller)];
  return marker && (!tag || releaseOf(marker) === tag) ? marker : tag;
}

function markerOf({ metadata }: KubeObject): string | undefined {
  return VERSION_ANNOTATIONS.flatMap((key) => normalizeVersion(metadata.annotations?.[key] ?? '') ?? [])[0];
}

/** A vendor's rebuild such as `v1.16.3-eks-1` counts as the release that it is built from. */
function tagOf(deployment: Deployment): string | undefined {
  const { tag = '' } = splitImage(deployment.spec.template.spec.containers[0]?.image ?? '');
  return normalizeVersion(tag.replace(/-(?!alpha|beta|rc).*/, ''));
}
