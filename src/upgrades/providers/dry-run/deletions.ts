/** A finalizer is removed by a controller, and the run is about to stop those. */

import { listed, say } from '../../../api/reasons.js';
import { advice, joined, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, isCrd, typeOf } from '../../../kube/crds.js';
import { dig, type KubeObject, keyOf, nameOf } from '../../../kube/objects.js';
import { podsOf } from '../../../kube/readiness.js';
import { isDeployment, replicasOf } from '../../../kube/workloads.js';
import { failure } from '../../checks.js';
import { type Installation, objectsOf } from '../install/installation.js';
import { howToRemove, whyPodIsStuck } from '../install/stuck-pods.js';
import { certManagerOf } from '../pinned.js';
import { type DryRunContext, isScaledDown } from './pods.js';
import { liveOf } from './requests.js';
import { tryDryRun } from './result.js';

const NAME = 'deleting';
/** The control plane removes these by itself. */
const PASSING = ['foregroundDeletion', 'orphan', 'customresourcecleanup.apiextensions.k8s.io'];
const OBJECTS_SEEN = 200;
const LET_IT_FINISH = 'Let the deletion finish while the controllers still run, and run the command again.';

/** Finds what the run or its rollback would wait for with the controllers down, because it does not go. */
export async function checkDeletions(context: DryRunContext, nodes: KubeObject[], mayRoll: boolean): Promise<Check[]> {
  const [objects, pods] = await Promise.all([checkWritten(context), checkOldPods(context, nodes, mayRoll)]);
  return [...objects, ...checkFinalizers(context), ...pods];
}

async function checkWritten(context: DryRunContext): Promise<Check[]> {
  const { kube, pinned } = context;
  const written = liveOf(context, objectsOf([...certManagerOf(pinned), ...pinned.revivals, ...pinned.hops.flat()]));
  const leaving = written.filter(({ metadata }) => metadata.deletionTimestamp);
  return concurrently(leaving, async (object) => {
    const holders = [...finalizersOf(object), ...(isCrd(object) ? await objectsHolding(kube, object) : [])];
    const waits = holders.length > 0 ? `, and waits for ${listed(holders)}` : '';
    return failure(NAME, `${nameOf(object)} is being deleted${waits}.`, LET_IT_FINISH);
  });
}

function checkFinalizers(context: DryRunContext): Check[] {
  const { pinned } = context;
  const providers = pinned.hops.flat().filter(({ operator }) => !operator);
  const replaced = [...certManagerOf(pinned), ...providers].flatMap(({ objects, replaced: keys }) =>
    objects.filter((object) => keys.includes(keyOf(object))),
  );
  const dropped = providers.flatMap((each) => each.dropped);
  return [
    ...held(
      liveOf(context, replaced).filter(({ metadata }) => !metadata.deletionTimestamp),
      'has to be deleted and created anew, which',
    ),
    ...held(liveOf(context, dropped), 'is deleted, and a rollback that puts it back'),
  ];
}

function held(objects: KubeObject[], what: string): Check[] {
  const remedy =
    'Remove the finalizer. If its owner is at work, and is no provider and no part of cert-manager, use --waive finalizers.';
  return objects
    .filter((object) => finalizersOf(object).length > 0)
    .map((object) =>
      failure('finalizers', `${nameOf(object)} ${what} waits for ${listed(finalizersOf(object))}.`, remedy),
    );
}

async function checkOldPods(context: DryRunContext, nodes: KubeObject[], mayRoll: boolean): Promise<Check[]> {
  const { kube, pinned } = context;
  const stoppedBy = (installation: Installation) => {
    const { objects, dropped, changed, operator } = installation;
    if (operator) return [];
    if (isScaledDown(context, installation)) return [...objects, ...dropped];
    return objects.filter(
      (each) => changed.includes(keyOf(each)) && dig(each, 'spec', 'strategy', 'type') === 'Recreate',
    );
  };
  const stopped = liveOf(context, [...certManagerOf(pinned), ...pinned.hops.flat()].flatMap(stoppedBy)).filter(
    isDeployment,
  );
  // Where they are all down already, a refusal would spare nothing.
  if (!stopped.some((each) => replicasOf(each) > 0)) return [];
  const pods = (await concurrently(stopped, (deployment) => podsOf(kube, deployment))).flat();
  const canRoll = mayRoll && pinned.strategy === 'recreate';
  const instead = canRoll && advice`Use ${option('strategy', 'rolling')}, which waits for no old pod. Or:`;
  const stuck = pods.flatMap((pod) => {
    const why = whyPodIsStuck(pod, nodes);
    const remedy = joined([instead, howToRemove(pod)]);
    return why ? failure(why.code, say`${why} The controllers would be down until it is gone.`, remedy) : [];
  });
  const running = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  return [...stuck, ...held(running, 'has to be gone before the new controller starts, which')];
}

function finalizersOf({ metadata }: KubeObject): string[] {
  return (metadata.finalizers ?? []).filter((each) => !PASSING.includes(each));
}

async function objectsHolding(kube: KubeClient, crd: Crd): Promise<string[]> {
  const { admitted: page } = await tryDryRun(() => kube.page(typeOf(crd), { metadataOnly: true, limit: OBJECTS_SEEN }));
  if (!page) return ['its objects, which cannot be read'];
  return page.items
    .filter((object) => finalizersOf(object).length > 0)
    .map((object) => `${nameOf(object)} (finalizer ${finalizersOf(object).join(', ')})`);
}
