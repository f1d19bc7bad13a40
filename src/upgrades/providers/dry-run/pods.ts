/** Rehearses every Pod that a run and its rollback cause. */

import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { dig, type KubeObject, keyOf, nameOf } from '../../../kube/objects.js';
import { podsOf } from '../../../kube/readiness.js';
import { type Deployment, type Pod, replicasOf } from '../../../kube/workloads.js';
import { failure, orPass, warning } from '../../checks.js';
import { changesAnything, type Installation, type ObjectIndex } from '../install/installation.js';
import { createProbe, exceedsQuota, podFor } from '../install/verify/probe-pod.js';
import { tryPodOf } from '../install/verify/trial-pod.js';
import type { ProvidersPin } from '../pinned.js';
import { savedProbesOf } from '../pinned.js';
import type { AdmittedController } from './controllers.js';
import { type DryRunResult, deferredChecks, tryDryRun } from './result.js';
import { fitsQuotaWithout, obstacleToScheduling } from './scheduling.js';

export interface DryRunContext {
  kube: KubeClient;
  pinned: ProvidersPin;
  live: ObjectIndex;
}

interface Trial extends AdmittedController, DryRunResult<Pod> {
  what: string;
  /** Why no node can take it. */
  unplaceable?: string | undefined;
}

const ADMIT_IT = "Change the policy or the quota, or the release's manifest, through clusterctl's overrides folder.";
const PLACE_IT = "Add, label or uncordon a node, or change the pod's placement.";

/** `forward` are the new releases' controllers, and `back` the snapshot's. */
export async function checkPods(
  context: DryRunContext,
  forward: AdmittedController[],
  back: AdmittedController[],
  nodes: KubeObject[],
): Promise<Check[]> {
  const tryAll = (controllers: AdmittedController[]) =>
    concurrently(
      // A Deployment that is refused itself is reported as that.
      controllers.filter((each) => !each.refusal && startsPods(context, each)),
      (each) => tryPod(context, each, nodes),
    );
  const [next, old] = await Promise.all([tryAll(forward), tryAll(back)]);
  const refused = next.flatMap(({ what, refusal }) =>
    refusal ? failure('pods', `${what} would be refused. ${refusal}`, ADMIT_IT) : [],
  );
  const unplaced = next.flatMap(({ what, unplaceable }) =>
    unplaceable ? failure('scheduling', `No node can take ${lowered(what)}: ${unplaceable}.`, PLACE_IT) : [],
  );
  const faulty = new Set(next.filter(faultOf).map(({ deployment }) => keyOf(deployment)));
  const blind: Check = {
    name: 'scheduling',
    level: 'deferred',
    message: 'pawl sees no Nodes, so it cannot tell whether one can take the new pods.',
  };
  return [
    ...orPass('pods', refused, 'Admission accepts every new pod that can be tried beforehand.'),
    ...deferredChecks(
      'pods',
      next.map(({ what, deferred }) => ({ what: lowered(what), deferred })),
    ),
    ...(nodes.length > 0 ? orPass('scheduling', unplaced, 'Each new pod has a node that can take it.') : [blind]),
    ...old.filter(({ deployment }) => !faulty.has(keyOf(deployment))).flatMap((each) => checkWayBack(context, each)),
    // A probe is made from its controller's pod, so it would only repeat that one's refusal.
    ...(refused.length > 0 ? [] : await checkProbes(context)),
  ];
}

const lowered = (what: string) => what.replace('The', 'the');
const faultOf = ({ refusal, unplaceable }: Trial) => refusal ?? (unplaceable && `No node can take it: ${unplaceable}.`);

export function isScaledDown({ pinned }: DryRunContext, installation: Installation): boolean {
  return pinned.strategy === 'recreate' && installation !== pinned.certManager && changesAnything(installation);
}

function startsPods(context: DryRunContext, { installation, deployment }: AdmittedController): boolean {
  const isWritten = installation.changed.includes(keyOf(deployment)) || context.pinned.revivals.includes(installation);
  return replicasOf(deployment) > 0 && (isWritten || isScaledDown(context, installation));
}

async function tryPod(context: DryRunContext, controller: AdmittedController, nodes: KubeObject[]): Promise<Trial> {
  const { installation, deployment } = controller;
  const outcome = await tryDryRun(() => tryPodOf(context.kube, deployment));
  const spec = outcome.admitted?.spec ?? deployment.spec.template.spec;
  const hasOwnScheduler = (spec.schedulerName ?? 'default-scheduler') !== 'default-scheduler' || spec.nodeName;
  const trial = {
    installation,
    deployment,
    what: `The pod of ${nameOf(deployment)} in ${installation.version}`,
    unplaceable: hasOwnScheduler ? undefined : obstacleToScheduling(spec, nodes),
  };
  // No step of the run brings back a webhook that guards pods.
  const refusal = outcome.refusal ?? outcome.unanswered;
  if (!refusal) return { ...trial, ...outcome };
  if (isCuredByRelease(refusal, installation, context.live))
    return { ...trial, deferred: 'something that it needs is created first' };
  return exceedsQuota(refusal) && (await fitsOnceOldPodsGo(context, controller, refusal))
    ? trial
    : { ...trial, refusal };
}

/** The release may bring the class that its pod names, or set its namespace's Pod Security level. */
function isCuredByRelease(refusal: string, { objects }: Installation, live: ObjectIndex): boolean {
  const levelOf = (object: unknown) => dig(object, 'metadata', 'labels', 'pod-security.kubernetes.io/enforce');
  return objects.some((object) => {
    const current = live.get(keyOf(object));
    if (object.kind === 'Namespace')
      return refusal.includes('violates PodSecurity') && levelOf(object) && levelOf(object) !== levelOf(current);
    return !current && /^(Priority|Runtime)Class$/.test(object.kind) && refusal.includes(object.kind);
  });
}

async function fitsOnceOldPodsGo(
  context: DryRunContext,
  { installation, deployment }: AdmittedController,
  refusal: string,
) {
  const running = context.live.get(keyOf(deployment)) as Deployment | undefined;
  const replicas = replicasOf(deployment);
  if (!running || !(isScaledDown(context, installation) || stopsOldPodsFirst(deployment))) return false;
  const leaving = (await podsOf(context.kube, running)).map(({ spec }) => spec);
  return fitsQuotaWithout(refusal, leaving, replicas);
}

function stopsOldPodsFirst(deployment: Deployment): boolean {
  const strategy = dig(deployment, 'spec', 'strategy');
  const most = String(dig(strategy, 'rollingUpdate', 'maxUnavailable') ?? '25%');
  const unavailable = most.endsWith('%') ? (Number.parseInt(most, 10) * replicasOf(deployment)) / 100 : Number(most);
  return dig(strategy, 'type') === 'Recreate' || unavailable >= 1;
}

function checkWayBack({ live }: DryRunContext, trial: Trial): Check[] {
  const fault = faultOf(trial);
  if (!fault) return [];
  const message = `${trial.what} could not start again, so there would be no way back. ${fault}`;
  const isUp = dig(live.get(keyOf(trial.deployment)), 'status', 'availableReplicas');
  // Where it is down already, the run has nothing to lose.
  return [(isUp ? failure : warning)('rollback', message, trial.refusal ? ADMIT_IT : PLACE_IT)];
}

async function checkProbes({ kube, pinned }: DryRunContext): Promise<Check[]> {
  const name = 'image-pull';
  const tried = await concurrently(savedProbesOf(pinned), async (probe) => ({
    what: `the probe of ${probe.image}`,
    ...(await tryDryRun(() => createProbe(podFor('dry-run', probe), (pod) => kube.create(pod, { dryRun: true })))),
  }));
  const findings = tried.flatMap(({ what, refusal }) => {
    if (!refusal) return [];
    return exceedsQuota(refusal)
      ? warning(name, `A quota has no room for ${what}, which is left out unless that changes.`)
      : failure(name, `Admission would refuse ${what}. ${refusal}`, 'Exempt Pods with the label pawl.dev/run.');
  });
  return [...findings, ...deferredChecks(name, tried)];
}
