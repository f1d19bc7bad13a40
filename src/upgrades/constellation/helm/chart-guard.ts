import { type Cause, cause, Refusal } from '../../../api/errors.js';
import { say, type Text } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { type Crd, isCrd, servedVersionsOf, typeOf } from '../../../kube/crds.js';
import { type KubeObject, keyOf, nameOf, refOf } from '../../../kube/objects.js';
import { type ConfigMap, CRD, NAMESPACE } from '../../../kube/types.js';
import { JOIN_CONFIG } from '../cluster/join-config.js';
import { SYSTEM } from '../cluster/node-version.js';

const HOOK = 'helm.sh/hook';
export const KEEP = 'helm.sh/resource-policy';

/** Refuses a chart that would lose data, and returns a line for all else that Helm will delete. Hooks count too. */
export async function guardChart(kube: KubeClient, deployed: KubeObject[], next: KubeObject[]): Promise<string[]> {
  const lines: string[] = [];
  const losses: Cause[] = [];
  const remedy = `Correct the chart or its values. To keep an object that the chart no longer has, annotate it ${KEEP}=keep.`;
  const deletes = (code: string, object: KubeObject, more: Text = '') =>
    losses.push(cause(code, say`The chart would delete ${{ object: nameOf(object) }}${more}.`, remedy));
  const staying = new Set(next.filter((object) => !isHook(object)).map(keyInRelease));
  const dropped = deployed.filter((object) => !isHook(object) && !staying.has(keyInRelease(object)));
  for (const object of dropped) {
    const live = await kube.get({ ...refOf(object), namespace: object.metadata.namespace ?? SYSTEM });
    if (!live || live.metadata.annotations?.[KEEP] === 'keep') continue;
    if (live.kind === NAMESPACE.kind || isJoinConfig(live)) deletes('data-loss/dropped', live);
    else if (!isCrd(live)) lines.push(`deletes ${nameOf(live)}`);
    else if (await hasObjects(kube, live)) deletes('data-loss/crd', live, ' and its objects');
    else lines.push(`drops the empty ${nameOf(live)}, which pawl keeps`);
  }

  // A failed upgrade is rolled back, with the hooks of the deployed revision. Helm itself spares hooks that are CRDs.
  for (const hook of [...hooksOf(next, /-upgrade\b/), ...hooksOf(deployed, /-rollback\b/)]) {
    if (hook.kind === NAMESPACE.kind || isJoinConfig(hook)) {
      deletes('data-loss/hook', hook, say`, because it is a ${{ hook: hook.metadata.annotations?.[HOOK] }} hook`);
    } else if (hook.kind !== CRD.kind && next.includes(hook)) lines.push(`recreates the hook ${nameOf(hook)}`);
  }

  const [before, after] = [await kube.get<ConfigMap>(JOIN_CONFIG), next.find(isJoinConfig) as ConfigMap | undefined];
  const saltOf = (configMap: ConfigMap | undefined) => configMap?.binaryData?.measurementSalt;
  if (after && saltOf(before) && saltOf(after) !== saltOf(before)) {
    const text = "The chart would change the measurement salt, and with it the cluster's identity.";
    losses.push(cause('data-loss/measurement-salt', text, remedy));
  }
  if (losses.length > 0) throw new Refusal(losses);
  return lines;
}

export function isJoinConfig(object: KubeObject): boolean {
  return keyInRelease(object) === keyOf(JOIN_CONFIG);
}

function keyInRelease(object: KubeObject): string {
  const clusterWide = object.kind === NAMESPACE.kind || object.kind === CRD.kind;
  return keyOf({ ...refOf(object), namespace: clusterWide ? undefined : (object.metadata.namespace ?? SYSTEM) });
}

function isHook({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[HOOK] !== undefined;
}

function hooksOf(objects: KubeObject[], events: RegExp): KubeObject[] {
  return objects.filter(({ metadata }) => events.test(metadata.annotations?.[HOOK] ?? ''));
}

async function hasObjects(kube: KubeClient, crd: Crd): Promise<boolean> {
  // Objects of a CRD that serves no version are there all the same.
  if (servedVersionsOf(crd).length === 0) return true;
  return (await kube.page(typeOf(crd), { limit: 1, metadataOnly: true })).items.length > 0;
}
