/** What v2.7 and v2.8 need to know of a cluster's attestation, made from what the release before kept in the cluster. */

import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { nameOf } from '../../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { isJsonObject, type JsonObject, parseJson } from '../../../lib/json.js';
import type { Cloud } from '../input.js';
import { JOIN_CONFIG, type JoinSnapshot } from './join-config.js';
import { SYSTEM } from './node-version.js';

const INTERNAL_CONFIG = { ...CONFIG_MAP, namespace: SYSTEM, name: 'internal-config' };
const FIRST_VARIANTS: Partial<Record<Cloud, string>> = { aws: 'aws-nitro-tpm', gcp: 'gcp-sev-es', qemu: 'qemu-vtpm' };

/** v2.6 has no word for the variant. Only Azure had two, and its bootstrapper noted which. */
export async function impliedVariant(kube: KubeClient, cloud: Cloud | undefined): Promise<string | undefined> {
  if (cloud !== 'azure') return cloud && FIRST_VARIANTS[cloud];
  const confidential = (await kube.get<ConfigMap>(INTERNAL_CONFIG))?.data?.azureCVM !== 'false';
  return confidential ? 'azure-sev-snp' : 'azure-trustedlaunch';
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
