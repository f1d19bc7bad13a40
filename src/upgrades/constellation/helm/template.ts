/**
 * Helm values as a catalogue has them, with a mark for each that differs between clusters. The plan fills in a `$fact`.
 * A `$stored` stands for the release's stored value at the same place, and is filled in only for Helm, so that no
 * secret is copied into the pinned plan. Where it has keys, the value is JSON text, in which those are set.
 */
import { dig, isJsonObject, type JsonObject, parseJson } from '../../../lib/json.js';
import { refusal } from '../parts.js';

export type Fact =
  | 'uid'
  | 'name'
  | 'clusterEndpoint'
  | 'inClusterEndpoint'
  | 'ipCidrNode'
  | 'ipCidrPod'
  | 'dnsAddress'
  | 'attestationVariant'
  | 'measurements'
  | 'attestationConfig'
  | 'idKeyConfig';

export function withFacts(template: JsonObject, factOf: (name: Fact) => string): JsonObject {
  return filled(template, '$fact', (name) => factOf(name as Fact)) as JsonObject;
}

export function withStored(template: JsonObject, stored: JsonObject): JsonObject {
  return filled(template, '$stored', (set, path) => {
    const value = dig(stored, ...path);
    const sets = isJsonObject(set) && Object.keys(set).length > 0;
    const parsed = sets ? parseJson(String(value)) : undefined;
    if (value === undefined || (sets && !isJsonObject(parsed))) {
      throw refusal(
        `The release has no usable stored value ${path.join('.')}, which only the cluster's workspace could give.`,
        "Restore the release's values with `helm rollback`, or make this step with upstream's CLI.",
      );
    }
    return sets ? JSON.stringify({ ...(parsed as JsonObject), ...set }) : value;
  }) as JsonObject;
}

/** For values that are merged over the stored ones, which then stay anyway. */
export function withoutStored(template: JsonObject): JsonObject {
  return (filled(template, '$stored', () => undefined) ?? {}) as JsonObject;
}

type Fill = (argument: unknown, path: string[]) => unknown;

function filled(value: unknown, mark: string, fill: Fill, path: string[] = []): unknown {
  if (Array.isArray(value)) return value.map((each, index) => filled(each, mark, fill, [...path, String(index)]));
  if (!isJsonObject(value)) return value;
  if (Object.hasOwn(value, mark)) return fill(value[mark], path);
  const entries = Object.entries(value).map(([key, each]) => [key, filled(each, mark, fill, [...path, key])]);
  const kept = entries.filter(([, each]) => each !== undefined);
  return kept.length === 0 && entries.length > 0 ? undefined : Object.fromEntries(kept);
}
