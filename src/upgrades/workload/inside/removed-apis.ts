/** Who still uses an API that the target removes. Each of the three sources sees what the others miss. */
import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import type { ApiResource } from '../../../kube/discovery.js';
import { lastWritesIn } from '../../../kube/fields.js';
import { dig, groupOf, nameOf } from '../../../kube/objects.js';
import { isVersion, minorsBetween } from '../../../lib/kubernetes-versions.js';
import { parseYamlDocuments } from '../../../lib/text/yaml.js';
import { apisRemovedBy, type RemovedApi, type Tables } from '../../../releases/support.js';
import { about, failure, finding, warning } from '../../../run/checks.js';
import { type HelmRelease, helmReleases } from './helm-releases.js';
import { notChecked } from './results.js';

const METRIC = 'apiserver_requested_deprecated_apis';
const EXAMPLES = 3;

/** These are upgraded with the control plane, and their entries outlive the release that wrote them. */
const OF_KUBERNETES = /^(kube-(apiserver|controller-manager|scheduler)$|kubelet$|kubeadm$|api-priority-and-fairness-)/;

type Manifest = { manifest?: string };

/** `serving` is the API server's version, where it gives one. */
export async function removedApisInUse(
  tables: Tables,
  kube: KubeClient,
  serving: string | undefined,
  target: string,
  onRelease?: (record: unknown) => void,
): Promise<Check[]> {
  const gone = apisRemovedBy(tables, target);
  const isServed = ({ removedIn }: RemovedApi) => !isVersion(serving) || minorsBetween(serving, removedIn) > 0;
  const unchecked = (what: string) => (error: unknown) => notChecked('removed-apis', what, error);
  const found = await Promise.all([
    inRequests(kube, target).catch(unchecked('the requests for deprecated APIs')),
    concurrently(gone.filter(isServed), (api) => writersOf(kube, api, gone), 4).catch(
      unchecked("the objects' managedFields"),
    ),
    inHelmReleases(kube, gone, isServed, onRelease).catch(unchecked('the Helm releases')),
  ]);
  return found.flat(2);
}

async function checkRequested(kube: KubeClient, labels: Record<string, string>): Promise<Check> {
  const { group, version = '', resource, removed_release: removedIn } = labels;
  const apiVersion = group ? `${group}/${version}` : version;
  const text = say`A client has asked for ${{ resource }} in ${{ apiVersion }} since the API server started, and v${{ removedIn }} removes that.`;
  const [preferred] = await servedAs(kube, apiVersion, ({ name }) => name === resource);
  if (preferred === apiVersion) {
    const remedy = "No later version is served, so the client may be Kubernetes' own garbage collector.";
    return warning('removed-apis/requested-only-version', text, remedy);
  }
  const remedy =
    'Upgrade the client; the audit log marks its requests with k8s.io/removed-release. The metric stays until the API server restarts.';
  return failure('removed-apis/requested', text, remedy);
}

/** The API server names the removing release itself, so this also finds what pawl's table lacks. */
async function inRequests(kube: KubeClient, target: string): Promise<Check[]> {
  const metrics = await kube.metrics();
  if (!metrics.includes('\napiserver_request_total{')) throw new Error("/metrics is not an API server's.");
  const requested = (metrics.match(new RegExp(`^${METRIC}\\{.*\\} 1$`, 'gm')) ?? [])
    .map((line) => Object.fromEntries([...line.matchAll(/(\w+)="([^"]*)"/g)].map(([, key, value]) => [key, value])))
    .filter(({ removed_release: removedIn }) => isVersion(removedIn) && minorsBetween(removedIn, target) >= 0);
  const distinct = new Map(requested.map((each) => [`${each.resource}.${each.version}.${each.group}`, each]));
  return concurrently(distinct, async ([subject, labels]) => about(subject, await checkRequested(kube, labels)), 4);
}

async function writersOf(kube: KubeClient, api: RemovedApi, gone: RemovedApi[]): Promise<Check[]> {
  const { apiVersion, kind, removedIn } = api;
  const lasts = (version = '') => !gone.some((each) => each.kind === kind && each.apiVersion === version);
  // In the preferred version, or pawl's own read would show in the metric.
  const [preferred] = await servedAs(kube, apiVersion, (resource) => resource.kind === kind);
  if (!preferred) return [];
  const type = { apiVersion: preferred, kind };
  const [objects, managers] = [[] as string[], new Set<string>()];
  let count = 0;
  for await (const object of kube.each(type, { metadataOnly: true })) {
    const stale = lastWritesIn(object, (version) => !lasts(version)).filter(
      (entry) => entry.apiVersion === apiVersion && !OF_KUBERNETES.test(entry.manager ?? ''),
    );
    if (stale.length === 0) continue;
    if (count++ < EXAMPLES) objects.push(nameOf(object));
    for (const { manager = 'a client' } of stale) managers.add(manager);
  }
  if (count === 0) return [];
  const { name: resource } = await kube.resourceOf(type);
  const [group, version] = apiVersion.split('/');
  const text = say`${{ managers: listed([...managers], EXAMPLES) }} last wrote ${{ objects: listed(objects, EXAMPLES, count), count }} as ${{ apiVersion }}, which ${{ removedIn }} removes.`;
  const remedy =
    preferred === apiVersion
      ? 'No later version of their kind is served yet. Replace them, or stop at a minor that has one.'
      : `Move the manifests or the client to ${preferred}.`;
  return [about(`${resource}.${version}.${group}`, failure('removed-apis/written', text, remedy))];
}

/** The versions of an API's group in which a resource is served, the preferred one first. */
async function servedAs(
  kube: KubeClient,
  apiVersion: string,
  isIt: (resource: ApiResource) => boolean,
): Promise<string[]> {
  // Ingress left its first group.
  const group = apiVersion === 'extensions/v1beta1' ? 'networking.k8s.io' : groupOf(apiVersion);
  const versions = group ? await kube.versionsOf(group) : [];
  const resources = await Promise.all(versions.map((each) => kube.resourcesOf(each)));
  return versions.filter((_, index) => resources[index]?.some(isIt));
}

/** Helm rebuilds a release's last manifest before it upgrades or removes it, and fails on a kind that is not served. */
async function inHelmReleases(
  kube: KubeClient,
  gone: RemovedApi[],
  isServed: (api: RemovedApi) => boolean,
  onRelease?: (record: unknown) => void,
) {
  const checks: Check[] = [];
  for await (const each of helmReleases(kube)) {
    const { release, stored } = each;
    if (each.record) onRelease?.(each.record);
    const used = usedBy(each, gone);
    const holds = (found: RemovedApi[]) => {
      const apis = found.map((api) => `${api.kind} in ${api.apiVersion} (removed in ${api.removedIn})`);
      return say`The Helm release ${{ release }} holds ${{ apis }}.`;
    };
    if (!used) {
      const text = say`Could not check the Helm release ${{ release }}. ${{ object: nameOf(stored) }} is damaged.`;
      checks.push(about(release, finding('unchecked', 'removed-apis/damaged-release', text, 'Repair or delete it.')));
    } else if (used.some(isServed)) {
      const remedy = 'Upgrade it to a chart without them first. Afterwards, Helm could not upgrade it.';
      checks.push(about(release, failure('removed-apis/in-release', holds(used.filter(isServed)), remedy)));
    } else if (used.length > 0) {
      const remedy = "Helm already cannot upgrade it. The plugin mapkubeapis repairs the release's record.";
      checks.push(about(release, warning('removed-apis/gone-from-release', holds(used), remedy)));
    }
  }
  return checks;
}

/** Undefined where the release cannot be read. */
function usedBy({ record, stored }: HelmRelease, gone: RemovedApi[]): RemovedApi[] | undefined {
  const release = record as (Manifest & { hooks?: Manifest[] }) | undefined;
  if (!release) return undefined;
  try {
    const objects = [release, ...(release.hooks ?? [])]
      .flatMap(({ manifest }) => (manifest && gone.some((api) => manifest.includes(api.apiVersion)) ? manifest : []))
      .flatMap((manifest) => parseYamlDocuments(manifest, nameOf(stored)))
      .flatMap((document) => [document, dig(document, 'items')].flat());
    return gone.filter(({ apiVersion, kind }) =>
      objects.some((each) => dig(each, 'apiVersion') === apiVersion && dig(each, 'kind') === kind),
    );
  } catch {
    // The parser's message could quote a Secret of the release.
    return undefined;
  }
}
