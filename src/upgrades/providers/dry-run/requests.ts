/** Dry runs of a run's requests, other than the writes of its releases' objects, and of its rollback's. */

import pMemoize from 'p-memoize';
import { say, topicOf } from '../../../api/reasons.js';
import { advice, joined, option, type Remedy } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient, WriteOptions } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { isCrd, storageVersionOf, typeOf } from '../../../kube/crds.js';
import {
  allIn,
  findIn,
  indexOf,
  type KubeObject,
  keyOf,
  nameOf,
  type ObjectRef,
  refOf,
} from '../../../kube/objects.js';
import { NAMESPACE } from '../../../kube/types.js';
import { type Deployment, isDeployment, replicasOf } from '../../../kube/workloads.js';
import type { JsonObject } from '../../../lib/json.js';
import { failure } from '../../../run/checks.js';
import { apart } from '../../../run/plan/evidence.js';
import { certificateProbeOf } from '../cert-manager/probe.js';
import { CLUSTER_CRD, findCrd, isUnpaused, pausePatch } from '../clusters.js';
import { scaledTo } from '../install/admission.js';
import { allObjectsOf, changesAnything, type Installation, replacedBy } from '../install/installation.js';
import { rewriteOptionsOf } from '../install/migrate.js';
import { nextRecord, PROVIDER, WEBHOOK_NAMESPACE } from '../inventory.js';
import { certManagerOf, finalInstallations, type ProvidersPin } from '../pinned.js';
import type { AdmittedController } from './controllers.js';
import type { DryRunContext } from './pods.js';
import {
  DRY_RUN,
  type DryRunResult,
  deferredChecks,
  dryRunUpdate,
  someObjectsOf,
  tryDryRun,
  untriedChecks,
} from './result.js';

const ALLOW_IT = 'Change the policy that refuses it, or exempt this request for the run.';
const NAMESPACES_TRIED = 10;

interface TriedRequest extends DryRunResult {
  /** Of the check that fails if it is refused. */
  code: string;
  /** Reads after "The API server would refuse". */
  what: string;
  remedy?: Remedy;
}

/** Only what is refused or deferred. */
export async function checkRequests(context: DryRunContext): Promise<Check[]> {
  const onUsersObjects = [migrate, pause].map(withoutAnswers);
  const groups = [...onUsersObjects, scaleDown, deleteDropped, writeInventory, issueCertificate, rollBack, install];
  const tried = (await Promise.all(groups.map((group) => group(context)))).flat();
  return ['dry-run', 'cert-manager-probe', 'rollback'].flatMap((name) => {
    const own = tried.filter(({ code }) => topicOf(code) === name);
    const refused = own.flatMap(({ code, what, refusal, remedy = ALLOW_IT }) =>
      refusal ? failure(code, say`The API server would refuse ${{ request: what }}. ${{ refusal }}`, remedy) : [],
    );
    // The other two matter only before the point of no return.
    const untried = name === 'dry-run' ? untriedChecks(name, own, context.ownWebhooks) : deferredChecks(name, own);
    return [...refused, ...untried];
  });
}

/** For dry runs on users' objects. What the API server gives back changes with them, and its verdict does not. */
function withoutAnswers(group: (context: DryRunContext) => Promise<TriedRequest[]>) {
  return (context: DryRunContext): Promise<TriedRequest[]> =>
    apart(context.kube, async (kube) => (await group({ ...context, kube })).map(({ admitted: _, ...rest }) => rest));
}

async function tryRequest(code: string, what: string, send: () => Promise<unknown>, remedy?: Remedy) {
  return { code, what, remedy, ...(await tryDryRun(send)) };
}

/** What is deleted, for good or to be created anew. */
function deletedBy(installation: Installation): ObjectRef[] {
  return [...installation.dropped, ...replacedBy(installation).map(refOf)];
}

async function scaleDown({ kube, pinned, live, mayRoll }: DryRunContext): Promise<TriedRequest[]> {
  const changing = pinned.strategy === 'rolling' ? [] : pinned.hops.flat().filter(changesAnything);
  const controllers = allIn(live, changing.flatMap(allObjectsOf)).filter(isDeployment);
  const running = controllers.filter((each) => replicasOf(each) > 0);
  const remedy = joined([
    mayRoll && advice`Use ${option('strategy', 'rolling')}, which scales nothing down. Or:`,
    ALLOW_IT,
  ]);
  return concurrently(running, async (each) => ({ ...(await tryScaleDown(kube, each, pinned)), remedy }));
}

export function tryScaleDown(kube: KubeClient, live: Deployment, { imagePrefixes }: ProvidersPin) {
  const send = () => dryRunUpdate(kube, live, scaledTo(live, 0, imagePrefixes));
  return tryRequest('dry-run/scale-down-refused', `to scale down ${nameOf(live)}`, send);
}

function deleteDropped({ kube, pinned, live }: DryRunContext): Promise<TriedRequest[]> {
  const objects = allIn(live, [...certManagerOf(pinned), ...pinned.hops.flat()].flatMap(deletedBy));
  const leftover = pinned.removesWebhookNamespace ? [{ ...NAMESPACE, name: WEBHOOK_NAMESPACE }] : [];
  const refs = objects.filter(({ metadata }) => !metadata.deletionTimestamp).map(refOf);
  return concurrently([...refs, ...leftover], (ref) =>
    tryRequest('dry-run/delete-refused', `to delete ${nameOf(ref)}`, () => kube.delete(ref, undefined, DRY_RUN)),
  );
}

async function pause({ kube, pinned, live }: DryRunContext): Promise<TriedRequest[]> {
  const crd = pinned.pausesClusters && pinned.hops.length > 0 && findCrd(live.values(), CLUSTER_CRD);
  if (!crd) return [];
  const { admitted: clusters, ...unread } = await tryDryRun(() => kube.list(typeOf(crd)));
  const code = 'dry-run/pause-refused';
  if (!clusters) return [{ code, what: 'to pause the Clusters', ...unread }];
  const remedy = advice`Leave out ${option('pauseClusters')}. Or: ${ALLOW_IT}`;
  return concurrently(clusters.filter(isUnpaused), (cluster) => {
    const send = () => kube.patch(refOf(cluster), 'merge', pausePatch('dry-run'), DRY_RUN);
    return tryRequest(code, `to pause ${nameOf(cluster)}`, send, remedy);
  });
}

/** One object in each of a few namespaces speaks for the rest. A migration comes before any controller is stopped. */
async function migrate({ kube, live, migrated }: DryRunContext): Promise<TriedRequest[]> {
  const code = 'dry-run/migration-refused';
  const tryPatch = (object: KubeObject, patch: JsonObject, options: WriteOptions) =>
    tryRequest(code, `to migrate ${nameOf(object)}`, () =>
      kube.patch(refOf(object), 'merge', patch, { ...options, ...DRY_RUN }),
    );
  const tried = await concurrently(allIn(live, migrated).filter(isCrd), async (crd) => {
    const { admitted, deferred } = await someObjectsOf(kube, crd);
    const samples = [...new Map(admitted?.items.map((object) => [object.metadata.namespace, object])).values()];
    const patches = samples.slice(0, NAMESPACES_TRIED).map((object) => tryPatch(object, {}, rewriteOptionsOf(crd)));
    const storedVersions = [storageVersionOf(crd)];
    if (String(crd.status?.storedVersions) !== String(storedVersions))
      patches.push(tryPatch(crd, { status: { storedVersions } }, { subresource: 'status' }));
    return [...(await Promise.all(patches)), { code, what: `to migrate ${nameOf(crd)}`, deferred }];
  });
  return tried.flat();
}

function writeInventory({ kube, pinned }: DryRunContext): Promise<TriedRequest[]> {
  const records = pMemoize(async () => indexOf(await kube.list(PROVIDER)));
  return concurrently(finalInstallations(pinned.hops), (installation) => {
    const { name, namespace, version } = installation;
    return tryRequest('dry-run/inventory-refused', `to record ${name} ${version} in the inventory`, async () => {
      const record = (await records()).get(keyOf({ ...PROVIDER, name, namespace }));
      const next = nextRecord(installation, record);
      return next && (record ? kube.replace(next, DRY_RUN) : kube.create(next, DRY_RUN));
    });
  });
}

function issueCertificate({ kube, pinned }: DryRunContext): Promise<TriedRequest[]> {
  const { issuer, certificate } = certificateProbeOf('dry-run');
  return concurrently(pinned.provesIssuing ? [issuer, certificate] : [], (object) =>
    tryRequest('cert-manager-probe/refused', `the ${object.kind} that tests cert-manager`, () =>
      kube.create(object, DRY_RUN),
    ),
  );
}

/** Puts back each object as it is now. A CRD is costly to try, and the dry run of its new form has shown the most. */
async function rollBack({ kube, pinned, live }: DryRunContext): Promise<TriedRequest[]> {
  const deleted = new Set(pinned.hops.flat().flatMap(deletedBy).map(keyOf));
  const restored = pinned.snapshot.flatMap(({ objects, changed }) =>
    objects.filter((object) => changed.includes(keyOf(object)) && !isCrd(object) && !isDeployment(object)),
  );
  const tried = await concurrently(restored, async (object) => {
    const current = deleted.has(keyOf(object)) ? undefined : findIn(live, object);
    const send = () => (current ? dryRunUpdate(kube, current, current) : kube.create(object, DRY_RUN));
    const result = await tryRequest('rollback/restore-refused', `to put back ${nameOf(object)}, in a rollback`, send);
    // What the object itself takes up is free by then.
    return !current && /exceeded quota|already allocated/.test(result.refusal ?? '') ? [] : result;
  });
  const added = pinned.snapshot.flatMap(({ dropped }) => dropped).filter((ref) => !live.has(keyOf(ref)));
  const untried = { code: 'rollback/delete-refused', deferred: 'not-created' } as const;
  return [...tried.flat(), ...added.map((ref) => ({ ...untried, what: `to delete ${nameOf(ref)}, in a rollback` }))];
}

/** The objects of each provider's first release were tried as it was compared with the cluster. */
function install({ pinned, forward, back }: DryRunContext): TriedRequest[] {
  const releases = pinned.hops.flat();
  const later = forward.filter(({ installation }) =>
    releases.slice(0, Math.max(0, releases.indexOf(installation))).some(({ name }) => name === installation.name),
  );
  const what = ({ installation: { name, version } }: AdmittedController) => `to install ${name} ${version}`;
  return [
    ...later.map((each) => ({ ...each, code: 'dry-run/later-hop-refused', what: what(each) })),
    ...back.map((each) => ({ ...each, code: 'rollback/install-refused', what: `${what(each)} again, in a rollback` })),
  ];
}
