/** kubeadm's configuration, with which each new control-plane node joins. */
import type { StepResult } from '../../../api/activities.js';
import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { dig, isJsonObject, type JsonObject, nameOf } from '../../../kube/objects.js';
import { edit } from '../../../kube/paths.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { dumpYaml, parseYaml } from '../../../lib/text/yaml.js';
import { DONE } from '../../../run/step-result.js';
import { withKeys } from '../cluster/join-config.js';
import { SYSTEM } from '../cluster/node-version.js';
import type { Context } from '../pinned.js';
import { reaches } from '../versions.js';

/**
 * With Kubernetes 1.31 and 1.32, a new control-plane node's kubelet must talk to its own API server rather than to an
 * older one (kubernetes#127316). kubeadm arranges that only behind a feature gate, which upstream's CLI sets too.
 */
export const FEATURE_GATE = 'ControlPlaneKubeletLocalMode';
const KUBEADM_CONFIG = { ...CONFIG_MAP, namespace: SYSTEM, name: 'kubeadm-config' };
const KEY = 'ClusterConfiguration';
const KONNECTIVITY = { flag: 'egress-selector-config-file', volumes: ['konnectivity-uds', 'egress-config'] };

/** A feature gate that someone has set, to either value, is left alone. */
export async function lacksFeatureGate(kube: KubeClient, target: string): Promise<boolean> {
  if (!['v1.31', 'v1.32'].includes(minorOf(target))) return false;
  return dig(configurationOf(await kube.get<ConfigMap>(KUBEADM_CONFIG)), 'featureGates', FEATURE_GATE) === undefined;
}

export async function setFeatureGate({ writer }: Context, { on }: { on: boolean }): Promise<StepResult> {
  await writer.upsert<ConfigMap>(KUBEADM_CONFIG, (live) => {
    const { featureGates, ...rest } = configurationOf(live);
    const { [FEATURE_GATE]: present, ...others } = isJsonObject(featureGates) ? featureGates : {};
    if (!live || (present !== undefined) === on) return undefined;
    const gates = on ? { ...others, [FEATURE_GATE]: true } : others;
    return withKeys(live, { [KEY]: dumpYaml(Object.keys(gates).length > 0 ? { ...rest, featureGates: gates } : rest) });
  });
  return DONE;
}

/** From v2.14 on an image has no konnectivity server, and an API server that is told of one does not start. */
export async function needsKonnectivityDropped(kube: KubeClient, image: string): Promise<boolean> {
  if (!reaches(image, '2.14')) return false;
  return (await kube.get<ConfigMap>(KUBEADM_CONFIG))?.data?.[KEY]?.includes(KONNECTIVITY.flag) ?? false;
}

export async function dropKonnectivity({ writer }: Context): Promise<StepResult> {
  await writer.update<ConfigMap>(KUBEADM_CONFIG, (live) => {
    const unflagged = edit(configurationOf(live), ['apiServer', 'extraArgs', KONNECTIVITY.flag], () => undefined);
    const unmounted = edit(unflagged, ['apiServer', 'extraVolumes'], (volumes) =>
      Array.isArray(volumes) ? volumes.filter(({ name }) => !KONNECTIVITY.volumes.includes(name)) : volumes,
    );
    return withKeys(live, { [KEY]: dumpYaml(unmounted) });
  });
  return DONE;
}

export async function readCertSans(kube: KubeClient): Promise<unknown[]> {
  const names = dig(configurationOf(await kube.get<ConfigMap>(KUBEADM_CONFIG)), 'apiServer', 'certSANs');
  return Array.isArray(names) ? names : [];
}

function configurationOf(configMap: ConfigMap | undefined): JsonObject {
  const configuration = parseYaml(configMap?.data?.[KEY] ?? '', nameOf(KUBEADM_CONFIG));
  if (isJsonObject(configuration)) return configuration;
  throw refusal(
    'constellation/no-kubeadm-configuration',
    say`${{ object: nameOf(KUBEADM_CONFIG) }} has no ${KEY}, which kubeadm needs to upgrade.`,
    'Restore it.',
  );
}
