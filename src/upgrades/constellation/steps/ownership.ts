/** What must happen around Helm where objects change hands between releases, or cannot be changed in place. */

import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../../kube/client.js';
import { type KubeObject, type ObjectRef, refOf, withMarks } from '../../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { JOIN_CONFIG } from '../cluster/join-config.js';
import { SYSTEM } from '../cluster/node-version.js';
import { KEEP } from '../helm/chart-guard.js';
import type { Service } from '../input.js';
import type { Context, PinnedRelease } from '../pinned.js';

const OWNER = 'meta.helm.sh/release-name';
const KUBEADM_COREFILE = { ...CONFIG_MAP, namespace: SYSTEM, name: 'coredns' };
const SAVED_COREFILE = 'coredns-before-helm';
export const CORE_DNS_NOTE = `renames kubeadm's ConfigMap coredns to ${SAVED_COREFILE}; the chart has its own Corefile`;

/** The objects of CoreDNS that kubeadm made. Helm installs over an object only if that names it as its owner. */
export async function adoptable(kube: KubeClient, release: Service, next: KubeObject[]): Promise<ObjectRef[]> {
  if (release !== 'coredns') return [];
  const refs = next.map((each) => ({ ...refOf(each), namespace: each.metadata.namespace ?? SYSTEM }));
  const live = await Promise.all(refs.map((ref) => kube.get(ref)));
  return live.flatMap((each) => (each && !each.metadata.annotations?.[OWNER] ? refOf(each) : []));
}

/** While that ConfigMap exists, kubeadm takes CoreDNS for its own, and overwrites it in each upgrade. */
export async function hasKubeadmCorefile(kube: KubeClient, release: Service): Promise<boolean> {
  return release === 'coredns' && (await kube.get(KUBEADM_COREFILE)) !== undefined;
}

/** Those of `wanted` that the release has with other parameters, which the API server lets nobody change. */
export async function changedStorageClasses(kube: KubeClient, release: Service, wanted: KubeObject[]) {
  const changed: { wanted: KubeObject; live: KubeObject }[] = [];
  for (const each of wanted.filter(({ kind }) => kind === 'StorageClass')) {
    const live = await kube.get(refOf(each));
    const differs = !isDeepStrictEqual(live?.parameters ?? {}, each.parameters ?? {});
    if (differs && live?.metadata.annotations?.[OWNER] === release) changed.push({ wanted: each, live });
  }
  return changed;
}

/** Helm creates them again. A volume does not depend on its class once it exists. */
export async function clearStorageClasses({ kube, writer }: Context, release: Service, wanted: KubeObject[]) {
  for (const { live } of await changedStorageClasses(kube, release, wanted)) await writer.delete(live);
}

export async function beforeHelm(context: Context, { name, handover }: PinnedRelease): Promise<void> {
  const mark = (ref: ObjectRef, annotations: Record<string, string>, labels = {}) =>
    context.writer.update(ref, (live) => {
      const marked = withMarks(live, { annotations, labels });
      return isDeepStrictEqual(marked, live) ? undefined : marked;
    });
  if (handover?.freesJoinConfig) await mark(JOIN_CONFIG, { [KEEP]: 'keep' });
  for (const ref of handover?.adopts ?? []) {
    await mark(
      ref,
      { [OWNER]: name, 'meta.helm.sh/release-namespace': SYSTEM },
      { 'app.kubernetes.io/managed-by': 'Helm' },
    );
  }
  await clearStorageClasses(context, name, handover?.storageClasses ?? []);
}

export async function afterHelm({ kube, writer }: Context, { name }: PinnedRelease): Promise<void> {
  const corefile = name === 'coredns' && (await kube.get<ConfigMap>(KUBEADM_COREFILE));
  if (!corefile) return;
  const copy = { ...CONFIG_MAP, metadata: { name: SAVED_COREFILE, namespace: SYSTEM }, data: corefile.data };
  await writer.upsert(refOf(copy), () => copy);
  await writer.delete(corefile);
}
