/**
 * What could go wrong while a provider's old and new pods run side by side. The old pods then work with the new
 * release's objects, for as long as a new pod fails to start. Pure.
 */

import { isDeepStrictEqual } from 'node:util';
import { type Reason, reason, type Sentence, say } from '../../../api/reasons.js';
import { satisfies } from '../../../kube/compare.js';
import { type Crd, isCrd, schemaOf, storageVersionOf } from '../../../kube/crds.js';
import {
  allIn,
  dig,
  findIn,
  groupOf,
  type KubeObject,
  keyOf,
  nameOf,
  type ObjectIndex,
} from '../../../kube/objects.js';
import { defaultedFields, fieldsIn } from '../../../kube/schemas.js';
import { containersOf, type Deployment, isDeployment, replicasOf, stoppedAtOnce } from '../../../kube/workloads.js';
import type { JsonObject } from '../../../lib/json.js';
import { minorsBetween } from '../../../lib/kubernetes-versions.js';
import { allObjectsOf, deploymentsOf, type Installation } from '../install/installation.js';
import { mustBeReplaced } from '../install/next-object.js';
import type { PlannedChange } from '../install/plan/change.js';
import { grantsBeyond, hasOwnRules } from '../install/rbac.js';
import { leaseNamespaceOf } from '../install/verify/leader.js';
import { clientConfigsOf } from '../install/webhooks.js';

/** `before` has the objects as the release finds them. */
export function riskOfOverlap({ installation, shown }: PlannedChange, before: ObjectIndex): Reason | undefined {
  const { name, version, objects, dropped } = installation;
  const release = say`${{ provider: name }} ${{ version }}`;
  const { from = version } = shown;
  const minors = minorsBetween(from, version);
  // Going back takes away fields and behaviour on which the newer controller relies.
  if (minors !== 0 && minors !== 1)
    return reason('strategy/minors-apart', say`${release} is not of the minor of ${{ from }}, nor of the next.`);

  // One that goes is deleted last, and would keep the Lease from a successor that has another name.
  const controller =
    dropped.find(({ kind }) => kind === 'Deployment') ??
    deploymentsOf([installation]).find((each) => !findIn(before, each));
  if (controller) {
    const text = say`${release} adds or drops ${{ object: nameOf(controller) }}, so that two controllers may do the same work.`;
    return reason('strategy/other-controllers', text);
  }

  // It goes before the new pods come, since they do not serve it.
  const kept = new Set(objects.flatMap(webhookAddressesOf));
  const defaulting = allIn(before, allObjectsOf(installation))
    .filter(({ kind }) => kind === 'MutatingWebhookConfiguration')
    .flatMap(webhookAddressesOf)
    .find((each) => !kept.has(each));
  if (defaulting) {
    const text = say`${release} drops the webhook ${{ webhook: defaulting }}, on whose defaults its old pods may rely.`;
    return reason('strategy/defaulting-removed', text);
  }

  const served = new Set([...before.values()].flatMap(webhookAddressesOf));
  for (const object of objects) {
    const webhook = webhookAddressesOf(object).find((each) => !served.has(each));
    const text = say`${release} adds the webhook ${{ webhook }}, which its old pods do not serve.`;
    if (webhook) return reason('strategy/new-webhook', text);
    const old = findIn(before, object);
    const risk = old && riskOfChange(release, old, object);
    if (risk) return risk;
  }
  return missedSettings(installation, before);
}

function riskOfChange(release: Sentence, old: KubeObject, next: KubeObject): Reason | undefined {
  const object = nameOf(next);
  const removed = permissionRemoved(old, next);
  if (removed) return reason('strategy/permission-removed', say`${release} ${removed}, which its old pods may need.`);
  if (changesCertificate(old, next)) {
    const text = say`${release} changes the certificate of ${{ object }}, so that its old pods may not be trusted.`;
    return reason('strategy/new-certificate', text);
  }
  if (next.kind === 'Service' && !keepsRoutes(old, next))
    return reason('strategy/service', say`${release} may turn ${{ object }} away from its old pods.`);
  if (isCrd(old) && isCrd(next)) return riskOfCrd(release, old, next);
  const clash = isDeployment(old) && isDeployment(next) && whyNotSideBySide(old, next);
  return clash ? reason(clash.code, say`${{ object }} ${clash}.`) : undefined;
}

function webhookAddressesOf(object: KubeObject): string[] {
  return clientConfigsOf(object).map(({ service, url }) =>
    service ? `${service.namespace}/${service.name}${service.path ?? ''}` : String(url).replace(/\?.*/, ''),
  );
}

function entriesLike(pattern: RegExp, map: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => pattern.test(key)));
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
  const staysAggregated =
    isDeepStrictEqual(old.aggregationRule ?? next.aggregationRule, next.aggregationRule) &&
    satisfies(next.metadata.labels ?? {}, entriesLike(/x-k8s\.io\/aggregate-to-/, old.metadata.labels));
  if (!staysAggregated) return say`changes the aggregation of ${{ object }}`;
  const [[target, [verb] = []] = []] = hasOwnRules(next) ? grantsBeyond(old, next) : [];
  return target ? say`takes "${{ permission: `${verb} ${target}` }}" from ${{ object }}` : undefined;
}

/** The API server gets a new CA at once, and a running pod its new certificate a minute or two later. */
function changesCertificate(old: KubeObject, next: KubeObject): boolean {
  if (groupOf(next.apiVersion) === 'cert-manager.io') return !satisfies(old.spec, next.spec);
  const sourceOf = ({ metadata }: KubeObject) => entriesLike(/^cert-manager\.io\/inject-/, metadata.annotations);
  return clientConfigsOf(next).length > 0 && !satisfies(sourceOf(old), sourceOf(next));
}

function keepsRoutes(old: KubeObject, next: KubeObject): boolean {
  const routesOf = (service: KubeObject) =>
    ((dig(service, 'spec', 'ports') ?? []) as JsonObject[]).map(
      ({ port, targetPort = port }) => `${port}:${targetPort}`,
    );
  const selectsOld = satisfies(dig(old, 'spec', 'selector'), dig(next, 'spec', 'selector'));
  return selectsOld && routesOf(old).every((each) => routesOf(next).includes(each));
}

function riskOfCrd(release: Sentence, old: Crd, next: Crd): Reason | undefined {
  const crd = next.metadata.name;
  // By these labels the core provider knows which fields to expect of the provider.
  const contractsOf = ({ metadata }: Crd) => entriesLike(/^cluster\.x-k8s\.io\/v\d/, metadata.labels);
  if (!satisfies(contractsOf(old), contractsOf(next)))
    return reason('strategy/contract', say`${release} gives ${{ crd }} a contract that its old pods may not follow.`);
  // Only a field that both releases have counts: a controller does not see the others.
  const [was, is] = [old, next].map((each) => dig(schemaOf(each, storageVersionOf(each)), 'properties', 'spec'));
  const field = [...defaultsBeyond(is, was), ...defaultsBeyond(was, is)][0];
  if (!field) return undefined;
  const text = say`${release} adds or drops the default of ${{ field }} in ${{ crd }}, which its old pods may take for a change.`;
  return reason('strategy/other-defaults', text);
}

/** The fields of both specs that have a default only in the first. */
function defaultsBeyond(spec: unknown, other: unknown): string[] {
  const plain = new Set(fieldsIn(other, 'spec', (field) => !('default' in field)));
  return defaultedFields(spec, 'spec').filter((each) => plain.has(each));
}

/** Why the two pods must not run together, or the second may find no place. In a rollback the old one is the second. */
function whyNotSideBySide(old: Deployment, next: Deployment): Reason | undefined {
  if (old.status?.replicas !== old.status?.updatedReplicas)
    return reason(
      'strategy/mid-rollout',
      'has not finished its last rollout, so that pawl cannot tell what its pods need',
    );
  const lease = leaseNamespaceOf(next);
  if (!lease)
    return reason('strategy/no-election', 'elects no leader, so that its old and its new pod would both reconcile');
  const [was, is] = [electionFlagsOf(old), electionFlagsOf(next)];
  if (lease !== leaseNamespaceOf(old) || !isDeepStrictEqual(was.lock, is.lock))
    return reason('strategy/other-election', 'changes how it elects its leader, so that two pods could both lead');
  if (was.hasVariable || is.hasVariable)
    return reason('strategy/election-unknown', 'elects its leader as a variable says, which pawl does not follow');
  // The run would take the controllers for up, and leave them down for as long as a new pod fails to start.
  if (stoppedAtOnce(next) >= replicasOf(next))
    return reason('strategy/no-surge', 'may stop all its old pods before a new one is ready');
  const pods = [old, next].map(({ spec }) => spec.template.spec);
  const ports = pods.flatMap(containersOf).flatMap((container) => container.ports ?? []);
  if (pods.some(({ hostNetwork }) => hostNetwork) || ports.some(({ hostPort }) => hostPort))
    return reason('strategy/host-ports', 'uses ports of its node, which its old pod holds');
  if (pods.some(({ affinity }) => affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution))
    return reason('strategy/anti-affinity', 'has a pod anti-affinity, so that a new pod may find no node');
  const hasVolume = pods.some(({ volumes }) => volumes?.some((each) => each.persistentVolumeClaim));
  return hasVolume ? reason('strategy/volume', 'has a volume that its old pod holds') : undefined;
}

const LOCK_FLAG = / --leader-elect(?:ion)?-(?:id|resource-name|resource-lock|lease-name)[= ](\S+)/g;
const SWITCH_BY_VARIABLE = / --(?:leader-elect|enable-leader-election)=\S*\$/;

/** What the flags say of the name and kind of the lock, and whether they leave that or the election to a variable. */
function electionFlagsOf({ spec }: Deployment) {
  const line = ` ${spec.template.spec.containers.flatMap(({ command, args }) => [command ?? [], args ?? []].flat()).join(' ')}`;
  const lock = [...line.matchAll(LOCK_FLAG)].map(([, value = '']) => value).sort();
  return { lock, hasVariable: SWITCH_BY_VARIABLE.test(line) || lock.some((each) => each.includes('$')) };
}

/** A controller reads its credentials and settings as it starts, and only a change of its template starts it again. */
function missedSettings(installation: Installation, before: ObjectIndex): Reason | undefined {
  const isChanged = (object: KubeObject) => installation.changed.includes(keyOf(object));
  const settings = installation.objects.find(
    (each) => ['Secret', 'ConfigMap', 'ServiceAccount'].includes(each.kind) && isChanged(each),
  );
  const staying = deploymentsOf([installation]).find(
    (each) => !isChanged(each) || satisfies(findIn(before, each)?.spec.template, each.spec.template),
  );
  if (!settings || !staying) return undefined;
  const text = say`${{ object: nameOf(staying) }} would keep its pods, which may not notice that ${{ settings: nameOf(settings) }} changes.`;
  return reason('strategy/no-restart', text);
}
