/** Rehearses the requests of a run other than the writes of its releases' objects, and those of its rollback. */

import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, isCrd, storageVersionOf, typeOf } from '../../../kube/crds.js';
import { type KubeObject, keyOf, nameOf, type ObjectRef, refOf } from '../../../kube/objects.js';
import { NAMESPACE } from '../../../kube/types.js';
import { type Deployment, isDeployment, replicasOf } from '../../../kube/workloads.js';
import { failure } from '../../checks.js';
import { certificateProbeOf } from '../cert-manager/probe.js';
import { CLUSTER_CRD, findCrd, isUnpaused, pausePatch } from '../clusters.js';
import { withoutPrefix } from '../install/admission.js';
import { changesAnything, type Installation } from '../install/installation.js';
import { rewriteOptionsOf } from '../install/migrate.js';
import { exceedsQuota } from '../install/verify/probe-pod.js';
import { nextRecord, PROVIDER } from '../inventory.js';
import { certManagerOf, finalInstallations } from '../pinned.js';
import { WEBHOOK_NAMESPACE } from '../webhook-namespace.js';
import type { AdmittedController } from './controllers.js';
import type { DryRunContext } from './pods.js';
import { type DryRunResult, deferredChecks, dryRunUpdate, tryDryRun } from './result.js';

const DRY = { dryRun: true };
const ALLOW_IT = 'Change the policy that refuses it, or exempt this request for the run.';
const OBJECTS_SEEN = 200;
const NAMESPACES_TRIED = 10;

interface Tried extends DryRunResult {
  /** Reads after "The API server would refuse". */
  what: string;
  remedy?: string;
}

export interface Requests {
  /** The CRDs that the first hop migrates. */
  migrated: Crd[];
  mayRoll: boolean;
  /** Those of later hops, and those of the snapshot. */
  later: AdmittedController[];
  back: AdmittedController[];
}

/** Only what is refused or deferred. */
export async function checkRequests(
  context: DryRunContext,
  { migrated, mayRoll, later, back }: Requests,
): Promise<Check[]> {
  const [certificate, rollback, ...run] = await Promise.all([
    issueCertificate(context),
    rollBack(context),
    migrate(context, migrated),
    pause(context),
    scaleDown(context, mayRoll),
    deleteDropped(context),
    writeInventory(context),
  ]);
  const writes = (controllers: AdmittedController[]) =>
    controllers.map(({ installation: { name, version }, refusal }) => ({
      what: `to install ${name} ${version}`,
      refusal,
    }));
  const restoring = writes(back).map((each) => ({ ...each, what: `${each.what} again, in a rollback` }));
  return [
    ...checksOf('dry-run', [...run.flat(), ...writes(later)]),
    ...checksOf('cert-manager-probe', certificate),
    ...checksOf('rollback', [...rollback, ...restoring]),
  ];
}

function checksOf(name: string, tried: Tried[]): Check[] {
  const refused = tried.flatMap(({ what, refusal, remedy = ALLOW_IT }) =>
    refusal ? failure(name, `The API server would refuse ${what}. ${refusal}`, remedy) : [],
  );
  return [...refused, ...deferredChecks(name, tried)];
}

function tryEach<Item>(items: Item[], what: (item: Item) => string, send: (item: Item) => Promise<DryRunResult>) {
  return concurrently(items, async (item): Promise<Tried> => ({ what: what(item), ...(await send(item)) }), 16);
}

export function liveOf({ live }: DryRunContext, targets: (KubeObject | ObjectRef)[]): KubeObject[] {
  return [...new Set(targets.map(keyOf))].flatMap((key) => live.get(key) ?? []);
}

/** What is deleted, for good or to be created anew. */
export function deletedBy({ objects, dropped, replaced }: Installation): ObjectRef[] {
  return [...dropped, ...objects.filter((object) => replaced.includes(keyOf(object))).map(refOf)];
}

async function scaleDown(context: DryRunContext, mayRoll: boolean): Promise<Tried[]> {
  const { kube, pinned } = context;
  if (pinned.strategy === 'rolling') return [];
  const changing = pinned.hops.flat().filter(changesAnything);
  const controllers = liveOf(
    context,
    changing.flatMap(({ objects, dropped }) => [...objects, ...dropped]),
  );
  const atZero = (live: KubeObject) =>
    withoutPrefix({ ...live, spec: { ...(live as Deployment).spec, replicas: 0 } }, pinned.imagePrefixes);
  const tried = await tryEach(
    controllers.filter(isDeployment).filter((each) => replicasOf(each) > 0),
    (each) => `to scale down ${nameOf(each)}`,
    (each) => dryRunUpdate(kube, each, atZero),
  );
  const remedy = mayRoll ? `Use --strategy rolling, which scales nothing down. Or: ${ALLOW_IT}` : ALLOW_IT;
  return tried.map((each) => ({ ...each, remedy }));
}

function deleteDropped(context: DryRunContext): Promise<Tried[]> {
  const { kube, pinned } = context;
  const objects = liveOf(context, [...certManagerOf(pinned), ...pinned.hops.flat()].flatMap(deletedBy));
  const leftover = pinned.removesWebhookNamespace ? [{ ...NAMESPACE, name: WEBHOOK_NAMESPACE }] : [];
  return tryEach(
    [...objects.filter(({ metadata }) => !metadata.deletionTimestamp).map(refOf), ...leftover],
    (ref) => `to delete ${nameOf(ref)}`,
    (ref) => tryDryRun(() => kube.delete(ref, undefined, DRY)),
  );
}

async function pause({ kube, pinned, live }: DryRunContext): Promise<Tried[]> {
  const crd = pinned.pausesClusters && pinned.hops.length > 0 && findCrd(live.values(), CLUSTER_CRD);
  if (!crd) return [];
  const { admitted: clusters, ...unread } = await tryDryRun(() => kube.list(typeOf(crd)));
  if (!clusters) return [{ what: 'to pause the Clusters', ...unread }];
  const tried = await tryEach(
    clusters.filter(isUnpaused),
    (cluster) => `to pause ${nameOf(cluster)}`,
    (cluster) => tryDryRun(() => kube.patch(refOf(cluster), 'merge', pausePatch('dry-run'), DRY)),
  );
  return tried.map((each) => ({ ...each, remedy: `Leave out --pause-clusters. Or: ${ALLOW_IT}` }));
}

/** One object in each of a few namespaces speaks for the rest. A migration comes before any controller is stopped. */
async function migrate(context: DryRunContext, migrated: Crd[]): Promise<Tried[]> {
  const { kube } = context;
  const tried = await concurrently(liveOf(context, migrated).filter(isCrd), async (crd) => {
    const page = await tryDryRun(() => kube.page(typeOf(crd), { metadataOnly: true, limit: OBJECTS_SEEN }));
    const samples = new Map(page.admitted?.items.map((object) => [object.metadata.namespace, object]));
    const rewrites = await tryEach(
      [...samples.values()].slice(0, NAMESPACES_TRIED),
      (object) => `to migrate ${nameOf(object)}`,
      (object) => tryDryRun(() => kube.patch(refOf(object), 'merge', {}, { ...rewriteOptionsOf(crd), ...DRY })),
    );
    const what = `to migrate ${nameOf(crd)}`;
    if (String(crd.status?.storedVersions) === storageVersionOf(crd))
      return [...rewrites, { what, deferred: page.deferred }];
    const trim = { status: { storedVersions: [storageVersionOf(crd)] } };
    const trimmed = await tryDryRun(() => kube.patch(refOf(crd), 'merge', trim, { subresource: 'status', ...DRY }));
    return [...rewrites, { what, deferred: page.deferred }, { what, ...trimmed }];
  });
  return tried.flat();
}

function writeInventory({ kube, pinned }: DryRunContext): Promise<Tried[]> {
  return tryEach(
    finalInstallations(pinned.hops),
    ({ name, version }) => `to record ${name} ${version} in the inventory`,
    (installation) =>
      tryDryRun(async () => {
        const record = await kube.get({ ...PROVIDER, name: installation.name, namespace: installation.namespace });
        const next = nextRecord(installation, record);
        return next && (record ? kube.replace(next, DRY) : kube.create(next, DRY));
      }),
  );
}

function issueCertificate({ kube, pinned }: DryRunContext): Promise<Tried[]> {
  const { issuer, certificate } = certificateProbeOf('dry-run');
  return tryEach(
    pinned.provesIssuing ? [issuer, certificate] : [],
    ({ kind }) => `the ${kind} that proves that cert-manager works`,
    (object) => tryDryRun(() => kube.create(object, DRY)),
  );
}

/** Puts back each object as it is now. A CRD is costly to try, and the dry run of its new form has shown the most. */
async function rollBack(context: DryRunContext): Promise<Tried[]> {
  const { kube, pinned, live } = context;
  const deleted = new Set(pinned.hops.flat().flatMap(deletedBy).map(keyOf));
  const restored = pinned.snapshot.flatMap(({ objects, changed }) =>
    objects.filter((object) => changed.includes(keyOf(object)) && !isCrd(object) && !isDeployment(object)),
  );
  const tried = await tryEach(
    restored,
    (object) => `to put back ${nameOf(object)}, in a rollback`,
    async (object) => {
      const current = deleted.has(keyOf(object)) ? undefined : live.get(keyOf(object));
      if (current) return dryRunUpdate(kube, current, (same) => same);
      const outcome = await tryDryRun(() => kube.create(object, DRY));
      // What the object itself takes up is free by then.
      const { refusal = '' } = outcome;
      return exceedsQuota(refusal) || refusal.includes('already allocated') ? {} : outcome;
    },
  );
  const added = pinned.snapshot.flatMap(({ dropped }) => dropped).filter((ref) => !live.has(keyOf(ref)));
  const deferred = 'it does not exist yet';
  return [...tried, ...added.map((ref) => ({ what: `to delete ${nameOf(ref)}, in a rollback`, deferred }))];
}
