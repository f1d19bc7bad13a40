import { z } from 'zod';
import { refusal } from '../api/errors.js';
import { say } from '../api/reasons.js';
import { decodeText } from '../lib/text/decode.js';
import { Lines } from '../lib/text/lines.js';
import { parseYaml } from '../lib/text/yaml.js';
import type { ReleaseFile } from './repositories/repository.js';

const API_VERSION = 'clusterctl.cluster.x-k8s.io/v1alpha3';
const REMEDY = 'Correct it, or put a valid metadata.yaml in the overrides folder.';

const whole = z.preprocess((each) => String(each ?? 0), z.string().regex(/^\d+$/).transform(Number));
const seriesSchema = z.object({ major: whole, minor: whole, contract: z.string().min(1) });

export type ReleaseSeries = z.output<typeof seriesSchema>;

export function parseMetadata({ content, source }: ReleaseFile): ReleaseSeries[] {
  const written = decodeText(content, source);
  const lines = new Lines(source, written);
  const document = parseYaml(written, source) ?? {};
  const { apiVersion, kind, releaseSeries } = document as Record<string, unknown>;
  // Published releases leave out the kind, and some old ones the apiVersion.
  if ((apiVersion && apiVersion !== API_VERSION) || (kind && kind !== 'Metadata')) {
    const key = kind && kind !== 'Metadata' ? 'kind' : 'apiVersion';
    throw refusal(
      'metadata/wrong-kind',
      lines.at(key, say`${{ source }} is not a Metadata of ${API_VERSION}.`),
      REMEDY,
    );
  }
  const { data, error } = z.array(seriesSchema).min(1).safeParse(releaseSeries);
  if (data) return data;
  const index = error.issues[0]?.path[0] as number | undefined;
  if (index === undefined)
    throw refusal('metadata/no-series', lines.at('releaseSeries', say`${{ source }} lists no releaseSeries.`), REMEDY);
  const text = say`${{ source }} needs a whole major and minor, and a contract, in releaseSeries[${{ index }}].`;
  throw refusal('metadata/bad-series', lines.at(['releaseSeries', index], text), REMEDY);
}
