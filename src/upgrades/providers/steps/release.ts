import type { StepResult } from '../../../api/activities.js';
import { reason } from '../../../api/reasons.js';
import { advice, advised, option } from '../../../api/remedies.js';
import { concurrently } from '../../../kube/concurrently.js';
import { getCrd } from '../../../kube/crds.js';
import { indexOf, type KubeObject, keyOf } from '../../../kube/objects.js';
import { CANNOT_CREATE_PODS } from '../../../kube/readiness.js';
import { slot } from '../../../run/memory.js';
import { DONE, done } from '../../../run/step-result.js';
import { removeCertificateProbe } from '../cert-manager/probe.js';
import { checkFreezes } from '../checks/freezes.js';
import { CLUSTER_CRD } from '../clusters.js';
import { converge } from '../install/converge.js';
import { handOverLeases } from '../install/handover.js';
import { crdsOf, deploymentsOf } from '../install/installation.js';
import { migrate } from '../install/migrate.js';
import { deleteObsolete } from '../install/prune.js';
import { removePullProbes } from '../install/verify/pull.js';
import { awaitControllers, checkControllers, checkInstalled, installAndAwait } from '../install/verify/rollout.js';
import { probeWebhooks, withNewBundles } from '../install/verify/webhook-probe.js';
import { leftoverWebhookNamespace, nextRecord, PROVIDER } from '../inventory.js';
import { type Context, type HopArgs, installationsOf, releasesOf, type Unfinished } from '../pinned.js';
import { areControllersDown } from '../undo.js';
import { deleteRecoveryState } from './recovery.js';

/** The objects as this call has read them, so that waiting for a webhook does not fetch megabytes of CRDs at each poll. */
const lastRead = slot('call', (): { objects?: KubeObject[]; at: number } => ({ at: 0 }));
/** A call may sleep for minutes, and the webhook may be silent because its pod has begun to crash. */
const READ_KEPT_MS = 10_000;

export function reviveProviders(context: Context): Promise<StepResult> {
  return installAndAwait(context, context.pinned.revivals);
}

const MOST_FREEZES = 20;

export async function migrateCrds(context: Context, args: HopArgs): Promise<StepResult> {
  const result = await migrate(context, crdsOf(releasesOf(context, args)));
  if (result.state !== 'done') return result;
  // It comes right before each hop, and a freeze may have been set since the plan.
  const frozen = await checkFreezes(context.kube, await getCrd(context.kube, CLUSTER_CRD));
  const warnings = frozen
    .filter(({ level }) => level === 'warn')
    .slice(0, MOST_FREEZES)
    .map((each) => reason(each.code, each));
  return warnings.length > 0 ? done([...(result.warningReasons ?? []), ...warnings]) : result;
}

export async function deleteDropped(context: Context, args: HopArgs): Promise<StepResult> {
  await deleteObsolete(context, installationsOf(context, args));
  return DONE;
}

/** With no scale-down, the old pods end at some time during the installation or its verification. */
async function handOverWhileRolling(context: Context, args: HopArgs): Promise<void> {
  if (context.pinned.strategy !== 'rolling') return;
  await handOverLeases(context, deploymentsOf(installationsOf(context, args)));
}

export async function installProviders(context: Context, args: HopArgs): Promise<StepResult> {
  await handOverWhileRolling(context, args);
  return converge(context, installationsOf(context, args));
}

export async function verifyProviders(context: Context, args: HopArgs): Promise<StepResult> {
  await handOverWhileRolling(context, args);
  const installations = installationsOf(context, args);
  const memory = context.memory.get(lastRead);
  const earlier = Date.now() < memory.at + READ_KEPT_MS ? memory.objects : undefined;
  const installed = earlier
    ? ({ state: 'installed', live: await withNewBundles(context.kube, earlier) } as const)
    : ((await awaitControllers(context, installations)) ?? (await checkInstalled(context, installations)));
  if (installed.state !== 'installed') return withWayToMakeRoom(context, args, installed);
  const probed = await probeWebhooks(context.kube, installed.live);
  memory.objects = probed.state === 'done' ? undefined : installed.live;
  if (!earlier) memory.at = Date.now();
  if (probed.state !== 'done') return probed;
  // Done only on a fresh read of everything, and on one of the Deployments after the probes, which may have taken long.
  if (earlier) return verifyProviders(context, args);
  return (await checkControllers(context, installations)) ?? probed;
}

/** The plan cannot see how full the nodes are, and a quota may have filled since. */
function withWayToMakeRoom({ pinned }: Context, { hop }: HopArgs, result: Unfinished): Unfinished {
  const lacksRoom = result.code === 'pod/unschedulable' || result.code === CANNOT_CREATE_PODS;
  if (!lacksRoom || pinned.strategy !== 'rolling' || hop === 'restore') return result;
  const remedy = advice`If there is no room beside the old pod, make some, or supersede the run with ${option('strategy', 'recreate')}.`;
  return { ...result, ...advised(remedy) };
}

export async function writeInventory(context: Context, args: HopArgs): Promise<StepResult> {
  const { kube, writer, pinned } = context;
  const records = indexOf(await kube.list(PROVIDER));
  await concurrently(installationsOf(context, args), (each) => {
    const ref = { ...PROVIDER, name: each.name, namespace: each.namespace };
    return writer.upsert(ref, (live) => nextRecord(each, live), records.get(keyOf(ref)));
  });
  const leftover =
    pinned.removesWebhookNamespace && args.hop === pinned.hops.length - 1 && (await leftoverWebhookNamespace(kube));
  if (leftover) await writer.delete(leftover);
  return DONE;
}

/** The last step of an abort or a rollback. */
export async function removeProbes(context: Context): Promise<StepResult> {
  await Promise.all([removePullProbes(context), removeCertificateProbe(context), deleteRecoveryState(context)]);
  const text = 'Controllers that were down when the run began are still down; `pawl upgrade apply` repairs them.';
  return done((await areControllersDown(context)) ? [reason('provider-health/still-down', text)] : []);
}
