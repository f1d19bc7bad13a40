import { Refusal } from '../api/errors.js';
import { dig } from '../kube/objects.js';
import { decodeText } from '../lib/text/decode.js';
import { parseYaml } from '../lib/text/yaml.js';
import type { ReleaseFile } from './repositories/repository.js';

export interface ReleaseSeries {
  major: number;
  minor: number;
  contract: string;
}

const API_VERSION = 'clusterctl.cluster.x-k8s.io/v1alpha3';

export function parseMetadata({ content, source }: ReleaseFile): ReleaseSeries[] {
  const refusal = (fault: string) =>
    new Refusal({
      check: 'metadata',
      message: `${source} ${fault}.`,
      remedy: 'Correct it, or put a right metadata.yaml in the overrides folder.',
    });
  const document = parseYaml(decodeText(content, source), source);
  // Published releases leave out the kind, and some old ones the apiVersion.
  if (
    (dig(document, 'apiVersion') || API_VERSION) !== API_VERSION ||
    (dig(document, 'kind') || 'Metadata') !== 'Metadata'
  ) {
    throw refusal(`is not a Metadata of ${API_VERSION}`);
  }
  const list = dig(document, 'releaseSeries');
  if (!Array.isArray(list) || list.length === 0) throw refusal('lists no releaseSeries');
  return list.map((entry, index) => {
    const [major = '', minor = ''] = ['major', 'minor'].map((key) => String(dig(entry, key) ?? 0));
    const contract = dig(entry, 'contract');
    if (!/^\d+$/.test(major) || !/^\d+$/.test(minor) || typeof contract !== 'string' || !contract) {
      throw refusal(`needs a whole major and minor, and a contract, in releaseSeries[${index}]`);
    }
    return { major: Number(major), minor: Number(minor), contract };
  });
}
