/** A dry run of every Pod that a run and its rollback cause. */

import { type Sentence, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import type { Crd } from '../../../kube/crds.js';
import { findIn, type KubeObject, keyOf, nameOf, type ObjectIndex } from '../../../kube/objects.js';
import { podsOf } from '../../../kube/readiness.js';
import type { Node } from '../../../kube/types.js';
import { type Deployment, isRecreated, replicasOf, stoppedAtOnce } from '../../../kube/workloads.js';
import { failure, finding, orPass, unknown, warning } from '../../../run/checks.js';
import { changesAnything, type Installation } from '../install/installation.js';
import { createProbe, exceedsQuota, podFor } from '../install/verify/probe-pod.js';
import { type ProvidersPin, savedProbesOf } from '../pinned.js';
import { type AdmittedController, tryPodOf } from './controllers.js';
import { DRY_RUN, type DryRunResult, deferredChecks, GRANT, tryDryRun, untriedChecks, withVerdict } from './result.js';
import { fitsQuotaWithout, obstacleToScheduling } from './scheduling.js';

export interface DryRunContext {
  kube: KubeClient;
  pinned: ProvidersPin;
  live: ObjectIndex;
  /** `--strategy rolling` would be accepted, so a remedy may name it. */
  mayRoll: boolean;
  /** The new releases' controllers. */
  forward: AdmittedController[];
  /** The snapshot's controllers. */
  back: AdmittedController[];
  /** Absent where pawl may not list them. */
  nodes: Node[] | undefined;
  /** The names of the providers' and cert-manager's webhooks, which the run brings up or waits for. */
  ownWebhooks: Set<string>;
  /** The CRDs that the first hop migrates. */
  migrated: Crd[];
}

interface PodDryRun extends DryRunResult {
  deployment: Deployment;
  /** Reads after "The". */
  pod: Sentence;
  /** Why no node can take it. */
  unschedulable?: string | undefined;
  hasOwnScheduler: boolean;
}

const ADMIT_IT = "Change the policy or the quota, or the release's manifest, through clusterctl's overrides folder.";
const ADMITTED = 'Admission accepts every new pod that can be tried beforehand.';
const PLACE_IT = "Add, label or uncordon a node, or change the pod's placement.";

export async function checkPods(context: DryRunContext): Promise<Check[]> {
  const { forward, back, nodes, ownWebhooks } = context;
  const tryAll = (controllers: AdmittedController[]) =>
    concurrently(
      // A Deployment that is refused itself is reported as that.
      controllers.filter((each) => !each.refusal && startsPods(context, each)),
      (each) => tryPod(context, each),
    );
  const [next, old] = await Promise.all([tryAll(forward), tryAll(back)]);
  const refused = next.flatMap(({ pod, refusal }) => {
    if (!refusal) return [];
    const code = exceedsQuota(refusal) ? 'pods/quota-exceeded' : 'pods/refused';
    return failure(code, say`The ${pod} would be refused. ${{ refusal }}`, ADMIT_IT);
  });
  const faulty = new Set(
    next.filter((each) => each.refusal || each.unschedulable).map((each) => keyOf(each.deployment)),
  );
  const tried = next.map(({ pod, deferred, detail }) => ({ what: `the ${pod.message}`, deferred, detail }));
  return [
    ...withVerdict('pods', [...refused, ...untriedChecks('pods', tried, ownWebhooks)], ADMITTED),
    ...checkScheduling(next, nodes),
    ...old.filter(({ deployment }) => !faulty.has(keyOf(deployment))).flatMap((each) => checkOldPod(context, each)),
    // A probe is made from its controller's pod, so it would only repeat that one's refusal.
    ...(refused.length > 0 ? [] : await checkProbes(context)),
  ];
}

function checkScheduling(pods: PodDryRun[], nodes: Node[] | undefined): Check[] {
  if (pods.length > 0 && !nodes) {
    const text = 'pawl may not list Nodes, so it cannot tell whether one can take the new pods.';
    return [unknown('scheduling/nodes-forbidden', text, GRANT)];
  }
  // Pods then run in some other way, which the probes try before anything changes.
  const blind = 'pawl sees no Nodes, so it cannot tell whether one can take the new pods.';
  if (nodes?.length === 0) return [finding('deferred', 'scheduling/nodes-unknown', blind)];
  const findings = pods.flatMap(({ pod, unschedulable: detail, hasOwnScheduler }) => {
    if (hasOwnScheduler)
      return finding('deferred', 'scheduling/own-scheduler', say`The default scheduler does not place the ${pod}.`);
    return detail ? failure('scheduling/no-node', say`No node can take the ${pod}: ${{ detail }}.`, PLACE_IT) : [];
  });
  return orPass('scheduling', findings, 'Each new pod has a node that can take it.');
}

export function isScaledDown({ pinned }: DryRunContext, installation: Installation): boolean {
  return pinned.strategy === 'recreate' && installation !== pinned.certManager && changesAnything(installation);
}

function startsPods(context: DryRunContext, { installation, deployment }: AdmittedController): boolean {
  const isWritten = installation.changed.includes(keyOf(deployment)) || context.pinned.revivals.includes(installation);
  return replicasOf(deployment) > 0 && (isWritten || isScaledDown(context, installation));
}

async function tryPod(context: DryRunContext, controller: AdmittedController): Promise<PodDryRun> {
  const { kube, live, nodes = [] } = context;
  const { installation, deployment } = controller;
  const result = await tryDryRun(() => tryPodOf(kube, deployment));
  const spec = result.admitted?.spec ?? deployment.spec.template.spec;
  const hasOwnScheduler = (spec.schedulerName ?? 'default-scheduler') !== 'default-scheduler' || Boolean(spec.nodeName);
  const pod = say`pod of ${{ object: nameOf(deployment) }} in ${{ version: installation.version }}`;
  const unschedulable = hasOwnScheduler ? undefined : obstacleToScheduling(spec, nodes);
  const tried = { deployment, pod, unschedulable, hasOwnScheduler };
  // No step of the run brings back a webhook that guards pods.
  const refusal = result.deferred === 'webhook-down' ? result.detail : result.refusal;
  if (!refusal) return { ...tried, deferred: result.deferred, detail: result.detail };
  if (isFixedByRelease(refusal, installation, live)) return { ...tried, deferred: 'needs-other-object' };
  const fits = exceedsQuota(refusal) && (await fitsOnceOldPodsGo(context, controller, refusal));
  return fits ? tried : { ...tried, refusal };
}

/** The release may bring the class that its pod names, or set its namespace's Pod Security level. */
function isFixedByRelease(refusal: string, { objects }: Installation, live: ObjectIndex): boolean {
  const levelOf = (object?: KubeObject) => object?.metadata.labels?.['pod-security.kubernetes.io/enforce'];
  return objects.some((object) => {
    const current = live.get(keyOf(object));
    if (object.kind === 'Namespace')
      return refusal.includes('violates PodSecurity') && levelOf(object) && levelOf(object) !== levelOf(current);
    return !current && /^(Priority|Runtime)Class$/.test(object.kind) && refusal.includes(object.kind);
  });
}

async function fitsOnceOldPodsGo(context: DryRunContext, controller: AdmittedController, refusal: string) {
  const { installation, deployment } = controller;
  const running = findIn(context.live, deployment);
  if (!running || !(isScaledDown(context, installation) || stopsOldPodsFirst(deployment))) return false;
  const leaving = (await podsOf(context.kube, running)).map(({ spec }) => spec);
  return fitsQuotaWithout(refusal, leaving, replicasOf(deployment));
}

function stopsOldPodsFirst(deployment: Deployment): boolean {
  return isRecreated(deployment) || stoppedAtOnce(deployment) > 0;
}

function checkOldPod({ live }: DryRunContext, { deployment, pod, refusal, unschedulable }: PodDryRun): Check[] {
  // Where it is down already, the run has nothing to lose.
  const check = findIn(live, deployment)?.status?.availableReplicas ? failure : warning;
  const text = say`The ${pod} could not start again, so a rollback would fail.`;
  if (refusal) {
    const code = exceedsQuota(refusal) ? 'rollback/quota-exceeded' : 'rollback/pod-refused';
    return [check(code, say`${text} ${{ refusal }}`, ADMIT_IT)];
  }
  if (!unschedulable) return [];
  return [check('rollback/no-node', say`${text} No node can take it: ${{ detail: unschedulable }}.`, PLACE_IT)];
}

async function checkProbes({ kube, pinned }: DryRunContext): Promise<Check[]> {
  const tried = await concurrently(savedProbesOf(pinned), async (probe) => ({
    what: `the probe of ${probe.image}`,
    ...(await tryDryRun(() => createProbe(podFor('dry-run', probe), (pod) => kube.create(pod, DRY_RUN)))),
  }));
  const remedy = 'Exempt Pods with the label pawl.dev/run.';
  const findings = tried.flatMap(({ what: probe, refusal }) => {
    if (!refusal) return [];
    return exceedsQuota(refusal)
      ? unknown(
          'image-pull/quota-exceeded',
          say`A quota has no room for ${{ probe }}, so pawl will skip it.`,
          'Raise the quota by one small pod.',
        )
      : failure('image-pull/probe-refused', say`Admission would refuse ${{ probe }}. ${{ refusal }}`, remedy);
  });
  return [...findings, ...deferredChecks('image-pull', tried)];
}
