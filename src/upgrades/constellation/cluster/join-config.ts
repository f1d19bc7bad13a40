import { Refusal, refusal } from '../../../api/errors.js';
import { say, type Text } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import { dig, nameOf } from '../../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { isJsonObject, type JsonObject, parseJson } from '../../../lib/json.js';
import type { Era } from '../input.js';
import { type Measurements, parseMeasurements, sameMeasurements } from '../sources/measurements.js';
import { reaches } from '../versions.js';
import { SYSTEM } from './node-version.js';

/** What join-config held before the run. */
export interface JoinSnapshot {
  text: string;
  backup?: string | undefined;
  measurements: Measurements;
}

export const JOIN_CONFIG = { ...CONFIG_MAP, namespace: SYSTEM, name: 'join-config' };
export const FIRST_LATER_MINOR = '2.8';

export const JOIN_KEYS: Record<Era, { live: string; backup: string }> = {
  early: { live: 'measurements', backup: 'oldMeasurements' },
  later: { live: 'attestationConfig', backup: 'attestationConfig_backup' },
};

/** The key that the join service reads tells the era; only where it has none does the image's version. */
export function eraOf(joinConfig: ConfigMap | undefined, imageVersion: string): Era {
  if (joinConfig?.data?.[JOIN_KEYS.later.live] !== undefined) return 'later';
  if (joinConfig?.data?.[JOIN_KEYS.early.live] !== undefined) return 'early';
  return reaches(imageVersion, FIRST_LATER_MINOR) ? 'later' : 'early';
}

/** Refuses where the live measurements are missing or cannot be read: there is then nothing to guard or go back to. */
export function snapshotOf(joinConfig: ConfigMap | undefined, era: Era): JoinSnapshot {
  const keys = JOIN_KEYS[era];
  const text = joinConfig?.data?.[keys.live];
  const what = say`The live measurements (${{ object: nameOf(JOIN_CONFIG) }}, key ${{ key: keys.live }})`;
  const remedy = `No node can join like this. Restore them first; the key ${keys.backup} may hold a copy.`;
  if (text === undefined) throw refusal('live-measurements/missing', say`${what} are missing.`, remedy);
  const parsed = parseJson(text);
  if (parsed === undefined) throw refusal('live-measurements/not-json', say`${what} are not JSON.`, remedy);
  const malformed = (why: Text) => refusal('live-measurements/malformed', why, remedy);
  const measurements = parseMeasurements(era === 'early' ? parsed : dig(parsed, 'measurements'), era, what, malformed);
  return { text, backup: joinConfig?.data?.[keys.backup], measurements };
}

/** Whether the join service now accepts exactly these. */
export function hasMeasurements(joinConfig: ConfigMap | undefined, era: Era, measurements: Measurements): boolean {
  try {
    return sameMeasurements(snapshotOf(joinConfig, era).measurements, measurements);
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** The live key's text with other measurements. The variant's other settings stay. */
export function withMeasurements(text: string, era: Era, measurements: Measurements): string {
  return JSON.stringify(era === 'early' ? measurements : { ...JSON.parse(text), measurements });
}

/** A copy with these keys set, or removed where undefined. Nothing where that is no change. */
export function withKeys(live: ConfigMap, keys: Record<string, string | undefined>): ConfigMap | undefined {
  if (Object.entries(keys).every(([key, value]) => live.data?.[key] === value)) return undefined;
  const entries = Object.entries({ ...live.data, ...keys }).filter(([, value]) => value !== undefined);
  return { ...live, data: Object.fromEntries(entries) as Record<string, string> };
}

/** Which keys may sign an Azure node's firmware, as v2.7 wants it. v2.6 had two keys for that. */
export function idKeyConfigOf(joinConfig: ConfigMap | undefined): string {
  const { idKeyConfig = '', idkeydigests = '', enforceIdKeyDigest = '' } = joinConfig?.data ?? {};
  if (isJsonObject(parseJson(idKeyConfig))) return idKeyConfig;
  const digests = parseJson(idkeydigests);
  if (digests === undefined || !['true', 'false'].includes(enforceIdKeyDigest)) {
    throw refusal(
      'constellation/id-keys-missing',
      say`${{ object: nameOf(JOIN_CONFIG) }} has neither idKeyConfig nor idkeydigests with enforceIdKeyDigest.`,
      advice`Restore them from: ${command`helm get manifest constellation-services -n ${SYSTEM}`}`,
    );
  }
  const enforcementPolicy = enforceIdKeyDigest === 'true' ? 'StrictChecking' : 'WarnOnly';
  return JSON.stringify({ idKeyDigests: [digests ?? []].flat(), enforcementPolicy });
}

/** An early cluster's join-config in the format of v2.8. It lets the same nodes join. */
export function migratedJoin(
  joinConfig: ConfigMap | undefined,
  { measurements }: JoinSnapshot,
  variant: string | undefined,
  azureDefaults: JsonObject = {},
): JoinSnapshot {
  if (variant !== 'azure-sev-snp') return { text: JSON.stringify({ measurements }), measurements };
  const { idKeyDigests, enforcementPolicy, maaURL } = JSON.parse(idKeyConfigOf(joinConfig)) as JsonObject;
  const firmwareSignerConfig = {
    acceptedKeyDigests: idKeyDigests,
    enforcementPolicy: enforcementPolicy === 'StrictChecking' ? 'Equal' : enforcementPolicy,
    maaURL,
  };
  const { amdRootKey, ...versions } = azureDefaults;
  return { text: JSON.stringify({ measurements, ...versions, firmwareSignerConfig, amdRootKey }), measurements };
}
