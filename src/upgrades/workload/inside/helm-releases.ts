/** Helm rebuilds a release's last manifest before it upgrades or removes it, and fails on a kind that is not served. */
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { unpackRelease } from '../../../kube/helm-release.js';
import { dig, nameOf } from '../../../kube/objects.js';
import { CONFIG_MAP, SECRET, type Secret } from '../../../kube/types.js';
import { parseYamlDocuments } from '../../../lib/text/yaml.js';
import type { RemovedApi } from '../../../releases/support.js';
import { failure, finding, warning } from '../../../run/checks.js';
import { about } from './results.js';

/** Each can be a megabyte. */
const PAGE_SIZE = 20;
const DEPLOYED = { owner: 'helm', status: 'deployed' };

type Manifest = { manifest?: string };

export async function inHelmReleases(kube: KubeClient, gone: RemovedApi[], isServed: (api: RemovedApi) => boolean) {
  const checks: Check[] = [];
  for (const driver of [SECRET, CONFIG_MAP]) {
    for await (const stored of kube.each<Secret>(driver, { labels: DEPLOYED, limit: PAGE_SIZE, mustExist: true })) {
      const release = `${stored.metadata.namespace}/${stored.metadata.labels?.name}`;
      const used = usedBy(stored, gone);
      const holds = (found: RemovedApi[]) => {
        const apis = found.map((api) => `${api.kind} in ${api.apiVersion} (removed in ${api.removedIn})`);
        return say`The Helm release ${{ release }} holds ${{ apis }}.`;
      };
      if (!used) {
        const text = say`Could not check the Helm release ${{ release }}. ${{ object: nameOf(stored) }} is damaged.`;
        checks.push(finding('unchecked', 'removed-apis/damaged-release', text));
      } else if (used.some(isServed)) {
        const remedy = 'Upgrade it to a chart without them first. Afterwards, Helm could not upgrade it.';
        checks.push(about(release, failure('removed-apis/in-release', holds(used.filter(isServed)), remedy)));
      } else if (used.length > 0) {
        const remedy = "Helm already cannot upgrade it. The plugin mapkubeapis repairs the release's record.";
        checks.push(about(release, warning('removed-apis/gone-from-release', holds(used), remedy)));
      }
    }
  }
  return checks;
}

/** Undefined where the release cannot be read. */
function usedBy(stored: Secret, gone: RemovedApi[]): RemovedApi[] | undefined {
  const packed = stored.data?.release ?? '';
  const text = stored.kind === SECRET.kind ? Buffer.from(packed, 'base64').toString() : packed;
  const release = unpackRelease(text) as (Manifest & { hooks?: Manifest[] }) | undefined;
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
