import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { isJsonObject, nameOf } from '../../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { parseJson } from '../../../lib/json.js';
import { canonicalJson, sha256 } from '../../../releases/digest.js';
import type { Component } from '../input.js';
import { reaches } from '../versions.js';
import { SYSTEM } from './node-version.js';

/** Only the hashes count, so lists that differ in anything else share a name. */
export function componentsName(components: Pick<Component, 'hash'>[]): string {
  return `k8s-components-sha256-${sha256(components.map(({ hash }) => hash ?? '').join(''))}`;
}

/**
 * v2.14 changed the spelling of the entries. Newer readers take both, and older ones lose the path of the new one,
 * so the new one is written only for a `release` that has it, or where the list in use does.
 */
export function componentsConfigMap(
  version: string,
  components: Component[],
  inUse?: ConfigMap,
  release = '',
): ConfigMap {
  const newSpelling = reaches(release, '2.14') || inUse?.data?.components?.includes('"install_path"');
  const entries = components.map(({ url, hash, installPath, extract }) =>
    newSpelling
      ? { url, hash, install_path: installPath, extract: extract || undefined }
      : { URL: url, Hash: hash ?? '', InstallPath: installPath, Extract: extract ?? false },
  );
  return {
    ...CONFIG_MAP,
    metadata: { name: componentsName(components), namespace: SYSTEM },
    immutable: true,
    data: { 'cluster-version': version, components: JSON.stringify(entries) },
  };
}

/** Refuses a ConfigMap that has the wanted name and says something else. */
export function assertSameComponents(live: ConfigMap, wanted: ConfigMap): void {
  const [has, needs] = [live, wanted].map((each) => each.data?.['cluster-version']);
  if (has === needs && entriesOf(live) === entriesOf(wanted)) return;
  const what = has === needs ? 'other URLs or paths' : say`the version ${{ version: has }}`;
  const text = say`${{ object: nameOf(live) }} exists with ${what}, and is immutable.`;
  throw refusal(
    'constellation/components-differ',
    text,
    'Make the catalogue agree with it, or delete it if no node uses it.',
  );
}

function entriesOf({ data }: ConfigMap): string | undefined {
  const plain = (entry: unknown) =>
    Object.fromEntries(
      Object.entries(isJsonObject(entry) ? entry : {})
        .filter(([, value]) => value)
        .map(([key, value]) => [key.toLowerCase().replaceAll('_', ''), value]),
    );
  const entries = parseJson(data?.components ?? '');
  return Array.isArray(entries) ? canonicalJson(entries.map(plain)) : undefined;
}
