/** Has the plan read a provider's releases and variables where the Operator does. */

import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { reason, say } from '../../../api/reasons.js';
import { selects } from '../../../api/selector.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type KubeObject, nameOf } from '../../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap, SECRET, type Secret } from '../../../kube/types.js';
import { MAX_TEXT_BYTES } from '../../../lib/text/decode.js';
import { withoutCredentials } from '../../../lib/text/url.js';
import { normalizeVersion } from '../../../lib/versions.js';
import type { Releases } from '../../../releases/releases.js';
import { METADATA_FILE, type Repository } from '../../../releases/repositories/repository.js';
import type { InstalledProvider } from '../inventory.js';
import type { OperatorObject } from './objects.js';

const LABEL = 'provider.cluster.x-k8s.io';
const TYPE_LABELS: Record<string, string> = { ControlPlaneProvider: 'control-plane' };

export async function followOperator(kube: KubeClient, releases: Releases, inventory: InstalledProvider[]) {
  await concurrently(inventory, async (each) => each.operator && follow(kube, releases, each, each.operator));
}

async function follow(kube: KubeClient, releases: Releases, provider: InstalledProvider, object: OperatorObject) {
  const { namespace } = object.metadata;
  const { configSecret, fetchConfig: { url, oci, selector } = {} } = object.spec ?? {};
  const [secret, configMaps] = await Promise.all([
    configSecret &&
      kube.get<Secret>({ ...SECRET, name: configSecret.name, namespace: configSecret.namespace || namespace }),
    configMapsOf(kube, object),
  ]);
  // Whoever may edit this object must not get to send the worker's tokens to a host of their choice.
  const followed = url?.startsWith('https://github.com/') ? url : undefined;
  const variables = Object.entries(secret?.data ?? {});
  releases.follow(provider, {
    url: selector ? `the ConfigMaps that ${nameOf(object)} selects` : followed,
    stored: repositoryOf(configMaps),
    storedOnly: selector !== undefined,
    variables: Object.fromEntries(variables.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()])),
  });

  const elsewhere = !selector && !followed && (url ?? oci);
  if (elsewhere && elsewhere !== releases.config.provider(provider.type, provider.name)?.url) {
    const text = say`The Operator fetches ${{ provider: provider.label }} from ${{ source: withoutCredentials(elsewhere) }}, and pawl plans with the repository in clusterctl's configuration. They must hold the same releases.`;
    releases.warnings.push(reason('source/operator-elsewhere', text));
  }
}

export async function configMapsOf(kube: KubeClient, { kind, metadata, spec }: OperatorObject): Promise<KubeObject[]> {
  const selector = spec?.fetchConfig?.selector;
  // What the Operator has downloaded, or `clusterctl operator preload` has put there for it.
  const own = {
    [`${LABEL}/type`]: TYPE_LABELS[kind] ?? kind.replace(/Provider$/, '').toLowerCase(),
    [`${LABEL}/name`]: metadata.name,
    'managed-by.operator.cluster.x-k8s.io': 'true',
  };
  const labels = selector ? selector.matchLabels : own;
  const listed = await kube.list(CONFIG_MAP, { namespace: metadata.namespace, labels });
  return listed.filter((each) => selects(selector ?? {}, each.metadata.labels));
}

function repositoryOf(configMaps: KubeObject[]): Repository {
  const tagOf = ({ metadata }: KubeObject) => normalizeVersion(metadata.labels?.[`${LABEL}/version`] ?? metadata.name);
  const byTag = new Map(configMaps.map((each) => [tagOf(each), each]));
  return {
    componentsFile: 'components',
    tags: async () => [...byTag.keys()].flatMap((tag) => tag ?? []),
    publishedAt: async () => undefined,
    async file(tag, name) {
      const configMap = byTag.get(tag);
      const content = configMap && (await contentOf(configMap, name === METADATA_FILE ? 'metadata' : name));
      return content && { content, source: nameOf(configMap) };
    },
  };
}

async function contentOf(configMap: ConfigMap, key: string): Promise<Buffer | undefined> {
  const [text, packed] = [configMap.data?.[key], configMap.binaryData?.[key]];
  if (typeof packed === 'string' && configMap.metadata.annotations?.[`${LABEL}/compressed`] === 'true')
    return promisify(gunzip)(Buffer.from(packed, 'base64'), { maxOutputLength: MAX_TEXT_BYTES });
  return typeof text === 'string' ? Buffer.from(text) : undefined;
}
