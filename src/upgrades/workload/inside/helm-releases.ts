/** Helm rebuilds a release's last manifest before it upgrades or removes it, and fails on a kind that is not served. */

import { listed } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { unpackRelease } from '../../../kube/helm-release.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { CONFIG_MAP, SECRET } from '../../../kube/types.js';
import { parseYamlDocuments } from '../../../lib/text/yaml.js';
import type { RemovedApi } from '../../../releases/support.js';
import { listAt, textAt } from '../cluster/contract.js';
import { type Finding, finding } from './findings.js';

/** Each can be a megabyte. */
const PAGE_SIZE = 20;
const DEPLOYED = { owner: 'helm', status: 'deployed' };

export async function inHelmReleases(
  kube: KubeClient,
  gone: RemovedApi[],
  isServed: (api: RemovedApi) => boolean,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const driver of [SECRET, CONFIG_MAP]) {
    for await (const stored of kube.each(driver, { labels: DEPLOYED, limit: PAGE_SIZE, mustExist: true })) {
      const release = `${stored.metadata.namespace}/${stored.metadata.labels?.name}`;
      const used = usedBy(stored, gone);
      if (!used) {
        findings.push({
          level: 'unchecked',
          message: `Could not check the Helm release ${release}. ${nameOf(stored)} is damaged.`,
        });
        continue;
      }
      const describe = (apis: RemovedApi[]) =>
        `The Helm release ${release} holds ${listed(apis.map((api) => `${api.kind} in ${api.apiVersion} (removed in ${api.removedIn})`))}.`;
      const due = used.filter(isServed);
      if (due.length > 0) {
        findings.push(
          finding(
            'fail',
            release,
            describe(due),
            'Upgrade it first to a chart without them; afterwards Helm could not.',
          ),
        );
      } else if (used.length > 0) {
        findings.push(
          finding(
            'warn',
            release,
            describe(used),
            "Helm cannot upgrade it already. The plugin mapkubeapis repairs the release's record.",
          ),
        );
      }
    }
  }
  return findings;
}

/** Undefined where the release cannot be read. */
function usedBy(stored: KubeObject, gone: RemovedApi[]): RemovedApi[] | undefined {
  const packed = textAt(stored, 'data', 'release') ?? '';
  const release = unpackRelease(stored.kind === SECRET.kind ? Buffer.from(packed, 'base64').toString() : packed);
  if (!release) return undefined;
  const manifests = [release, ...listAt(release, 'hooks')].map((part) => textAt(part, 'manifest') ?? '');
  try {
    const objects = manifests
      .filter((text) => gone.some(({ apiVersion }) => text.includes(apiVersion)))
      .flatMap((text) => parseYamlDocuments(text, nameOf(stored)))
      .flatMap((document) => [document, ...listAt(document, 'items')]);
    return gone.filter(({ apiVersion, kind }) =>
      objects.some((each) => textAt(each, 'apiVersion') === apiVersion && textAt(each, 'kind') === kind),
    );
  } catch {
    // The parser's message could quote a Secret of the release.
    return undefined;
  }
}
