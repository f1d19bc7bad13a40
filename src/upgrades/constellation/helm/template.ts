/**
 * Helm values as a catalogue has them, with a mark for each that differs between clusters. The plan fills in a `$fact`.
 * A `$stored` stands for the release's stored value at the same place, and is filled in only for Helm, so that no
 * secret is copied into the saved plan. Where it has keys, the value is JSON text, in which those are set.
 */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { dig, isJsonObject, type JsonObject, parseJson } from '../../../lib/json.js';

export type ClusterValue =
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

export function withClusterValues(template: JsonObject, clusterValueOf: (name: ClusterValue) => string): JsonObject {
  return filled(template, '$fact', (name) => clusterValueOf(name as ClusterValue)) as JsonObject;
}

export function withStored(template: JsonObject, stored: JsonObject): JsonObject {
  return filled(template, '$stored', (set, path) => {
    const value = dig(stored, ...path);
    const sets = isJsonObject(set) && Object.keys(set).length > 0;
    const parsed = sets ? parseJson(String(value)) : undefined;
    if (value === undefined || (sets && !isJsonObject(parsed))) {
      throw refusal(
        'constellation/stored-value-missing',
        say`The release has no usable stored value ${{ key: path.join('.') }}, which only the cluster's workspace could give.`,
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
