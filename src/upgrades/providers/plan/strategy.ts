/** Whether the providers that change are stopped first, or replaced while they run. Pure. */

import { type Reason, reason, type Sentence, say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { type Crd, isCrd, servedVersionsOf, storageVersionOf } from '../../../kube/crds.js';
import { findIn, type KubeObject, keyOf, nameOf, type ObjectIndex } from '../../../kube/objects.js';
import { containersOf, type Deployment, isDeployment, isRecreated } from '../../../kube/workloads.js';
import type { JsonObject } from '../../../lib/json.js';
import { sameMinor } from '../../../lib/kubernetes-versions.js';
import { failure, warning } from '../../../run/checks.js';
import type { ProvidersDetails, UpgradeProvidersInput } from '../input.js';
import type { Installation } from '../install/installation.js';
import { mustBeReplaced } from '../install/next-object.js';
import type { PlannedChange } from '../install/plan/change.js';
import { grantsBeyond, hasOwnRules } from '../install/rbac.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { clientConfigsOf } from '../install/webhooks.js';

export type RequestedStrategy = NonNullable<UpgradeProvidersInput['strategy']>;

export interface StrategyChoice extends Pick<ProvidersDetails, 'strategy' | 'rolling'> {
  /** `--strategy rolling` would be accepted, if with a warning. */
  mayRoll: boolean;
  checks: Check[];
}

/** `auto` where a provider moves, and none leaves its minor. */
export function defaultStrategyFor(hops: PlannedChange[][]): RequestedStrategy {
  const moves = hops
    .flat()
    .map(({ shown }) => shown)
    .filter(({ from, to }) => from !== to);
  return moves.length > 0 && moves.every(({ from, to }) => from && sameMinor(from, to)) ? 'auto' : 'recreate';
}

/** `known` is a risk that the releases themselves do not show. */
export function chooseStrategy(
  requested: RequestedStrategy,
  hops: PlannedChange[][],
  live: ObjectIndex,
  known?: Reason,
): StrategyChoice {
  const installations = hops.flat().map(({ installation }) => installation);
  const operated = installations.find(({ operator }) => operator);
  const obstacle = operated
    ? reason(
        'strategy/operator',
        say`The Cluster API Operator stops ${{ provider: operated.name }} before it installs a release.`,
      )
    : firstFault(installations, live, obstacleToRolling);
  const why = obstacle ?? known ?? firstFault(installations, live, riskOfOverlap);
  const strategy = requested === 'auto' ? (why ? 'recreate' : 'rolling') : requested;
  if (!why) return { strategy, rolling: { qualifies: true }, mayRoll: true, checks: [] };
  const remedy = advice`Leave out ${option('strategy', 'rolling')}.`;
  const objection = obstacle
    ? failure(why.code, say`This upgrade cannot be rolling: ${why}`, remedy)
    : warning(why.code, say`This upgrade does not qualify for rolling: ${why}`, remedy);
  const rolling = { qualifies: false, reason: why.message };
  return { strategy, rolling, mayRoll: !obstacle, checks: strategy === 'rolling' ? [objection] : [] };
}

/** Compares each release with the objects as the releases before it leave them. */
function firstFault(all: Installation[], live: ObjectIndex, faultOf: typeof obstacleToRolling): Reason | undefined {
  const before = new Map(live);
  for (const installation of all) {
    const fault = faultOf(installation, before);
    if (fault) return fault;
    for (const object of installation.objects) before.set(keyOf(object), object);
  }
  return undefined;
}

/** Why old and new pods could not serve side by side. */
function obstacleToRolling({ version, objects, replaced }: Installation, before: ObjectIndex): Reason | undefined {
  const shape = (crd: Crd) => `serves ${servedVersionsOf(crd).sort().join(', ')} and stores ${storageVersionOf(crd)}`;
  for (const crd of objects.filter(isCrd)) {
    const [from, to] = [shape(findIn(before, crd) ?? crd), shape(crd)];
    const text = say`${{ crd: crd.metadata.name }} ${{ from }}; in ${{ version }} it ${{ to }}.`;
    if (from !== to) return reason('strategy/api-versions', text);
  }
  for (const each of objects.filter((object) => isDeployment(object) || object.kind === 'Service')) {
    const object = nameOf(each);
    if (replaced.includes(keyOf(each)))
      return reason('strategy/replaced', say`${{ object }} cannot be updated in place.`);
    if (isDeployment(each) && isRecreated(each))
      return reason('strategy/recreate', say`${{ object }} stops its old pods before it starts new ones.`);
  }
  return undefined;
}

/** What could go wrong while a provider's old and new pods run side by side. */
function riskOfOverlap({ name, version, objects }: Installation, before: ObjectIndex): Reason | undefined {
  const release = say`${{ provider: name }} ${{ version }}`;
  const served = new Set([...before.values()].flatMap(webhookAddressesOf));
  for (const object of objects) {
    const old = findIn(before, object);
    const webhook = webhookAddressesOf(object).find((each) => !served.has(each));
    const text = say`${release} adds the webhook ${{ webhook }}, which its old pods do not serve.`;
    if (webhook) return reason('strategy/new-webhook', text);
    const removed = old && permissionRemoved(old, object);
    if (removed) return reason('strategy/permission-removed', say`${release} ${removed}, which its old pods may need.`);
    const clash = old && isDeployment(object) && whyNotSideBySide(object);
    if (clash) return reason(clash.code, say`${{ object: nameOf(object) }} ${clash}.`);
  }
  return undefined;
}

function webhookAddressesOf(object: KubeObject): string[] {
  return clientConfigsOf(object).map(({ service, url }) =>
    service ? `${service.namespace}/${service.name}${service.path ?? ''}` : String(url).replace(/\?.*/, ''),
  );
}

/** Roles and bindings that a release drops are deleted only once the old pods are gone. */
function permissionRemoved(old: KubeObject, next: KubeObject): Sentence | undefined {
  const object = nameOf(next);
  if (/^(Cluster)?RoleBinding$/.test(next.kind)) {
    const subjects = (binding: KubeObject) =>
      ((binding.subjects ?? []) as JsonObject[]).map(({ kind, namespace, name }) => [kind, namespace, name].join());
    // A binding has to be replaced only where its role changes.
    const stays = !mustBeReplaced(next, old) && subjects(old).every((each) => subjects(next).includes(each));
    return stays ? undefined : say`takes away the role that ${{ object }} gives`;
  }
  const [[target, [verb] = []] = []] = hasOwnRules(next) ? grantsBeyond(old, next) : [];
  return target ? say`takes "${{ permission: `${verb} ${target}` }}" from ${{ object }}` : undefined;
}

/** Why a new pod must not start beside the old one, or may find no place there. */
function whyNotSideBySide(deployment: Deployment): Reason | undefined {
  const { spec } = deployment.spec.template;
  if (!leaseNamespaceOf(deployment))
    return reason('strategy/no-election', 'elects no leader, so that its old and its new pod would both reconcile');
  if (spec.hostNetwork || containersOf(spec).some(({ ports }) => ports?.some(({ hostPort }) => hostPort)))
    return reason('strategy/host-ports', 'uses ports of its node, which its old pod holds');
  if (spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution)
    return reason('strategy/anti-affinity', 'has a pod anti-affinity, so that a new pod may find no node');
  const hasVolume = spec.volumes?.some((each) => each.persistentVolumeClaim);
  return hasVolume ? reason('strategy/volume', 'has a volume that its old pod holds') : undefined;
}
