import type { StepResult } from '../../../../api/activities.js';
import { reason, say } from '../../../../api/reasons.js';
import { advice, command, option } from '../../../../api/remedies.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { isRejection } from '../../../../kube/errors.js';
import { findIn, indexOf, nameOf } from '../../../../kube/objects.js';
import { statusesOf, troubleOf } from '../../../../kube/readiness.js';
import { POD } from '../../../../kube/types.js';
import { isPast } from '../../../../kube/watch/look.js';
import { waitsUntil } from '../../../../kube/watch/until.js';
import type { Pod } from '../../../../kube/workloads.js';
import { RUN_LABEL } from '../../../../run/home.js';
import { blocked, DONE, done, waiting } from '../../../../run/step-result.js';
import { type Context, savedProbesOf } from '../../pinned.js';
import { judgeHelp } from './arguments.js';
import { createProbe, exceedsQuota, type PullProbe, podFor } from './probe-pod.js';

const HELP_PATIENCE_MS = 30_000;
const CANNOT_START = ['CreateContainerError', 'RunContainerError', 'CreateContainerConfigError'];

export async function pullImages({ kube, writer, run, pinned }: Context): Promise<StepResult> {
  const probes = savedProbesOf(pinned);
  if (probes.length === 0) return DONE;
  const existing = indexOf(await kube.list(POD, { labels: { [RUN_LABEL]: run } }));
  const tried = await concurrently(probes, async (probe): Promise<StepResult & { pod?: Pod }> => {
    const wanted = podFor(run, probe);
    try {
      const pod = findIn(existing, wanted) ?? (await createProbe(wanted, (each) => writer.add(each)));
      return { pod, ...judgeProbe(run, probe, pod) };
    } catch (error) {
      if (!isRejection(error) || !exceedsQuota(error.message)) throw error;
      const { image, namespace } = probe;
      const text = say`${{ image }} was not tried first: the quota of ${{ namespace }} has no room for a probe.`;
      return done([reason('image-pull/quota-exceeded', text)]);
    }
  });
  const first = (state: StepResult['state']) => tried.find((each) => each.state === state);
  const warnings = tried.flatMap((each) => (each.state === 'done' && each.warningReasons) || []);
  const { pod: _, ...result } = first('blocked') ?? first('waiting') ?? { ...done(warnings), pod: undefined };
  // A pod that the kubelet turned away will never pull, so it is replaced. After a failure all go, so that
  // `resume` pulls afresh rather than wait out the kubelet's back-off.
  const over = tried.filter(
    ({ state, pod }) => result.state !== 'waiting' || (state === 'waiting' && pod?.status?.phase === 'Failed'),
  );
  const probeOf = new Map(tried.map(({ pod }, index) => [pod, probes[index] as PullProbe]));
  const pulling = tried.flatMap((each) => (each.state === 'waiting' && !over.includes(each) && each.pod) || []);
  const isJudged = (now: Pod, seen: Pod) => judgeProbe(run, probeOf.get(seen) as PullProbe, now).state !== 'waiting';
  waitsUntil(kube, pulling, { [RUN_LABEL]: run }, isJudged);
  await concurrently(over, async ({ pod }) => pod && !pod.metadata.deletionTimestamp && writer.delete(pod));
  return result;
}

export async function removePullProbes({ kube, writer }: Context): Promise<void> {
  await concurrently(await kube.list(POD, { labels: RUN_LABEL }), (pod) => writer.delete(pod));
}

function judgeProbe(run: string, { image, namespace, controller = '', container }: PullProbe, pod: Pod): StepResult {
  // A service mesh may have added containers, whose images prove nothing.
  const { imageID, state = {} } = statusesOf(pod).find(({ name }) => name === container.name) ?? {};
  const cannotStart = CANNOT_START.includes(state.waiting?.reason ?? '');
  if (!imageID && !state.running && !cannotStart) {
    const trouble = pod.metadata.deletionTimestamp ? undefined : troubleOf(pod);
    if (!trouble) return waiting('image-pull/pulling', say`the pull of ${{ image }}`);
    if (!trouble.lasting) return waiting(trouble.code, trouble);
    const remedy = 'Make the image available to the nodes, or correct its name. No controller has been touched.';
    return blocked(trouble.code, say`${trouble}.`, { object: nameOf(pod), remedy });
  }
  if (!container.args) return DONE;

  const unclear = (code: string, detail: string) =>
    done([reason(code, say`It is not known whether ${{ image }} takes its arguments: ${{ detail }}.`)]);
  const why = state.waiting?.message ?? state.waiting?.reason;
  if (cannotStart) return unclear('arguments/cannot-start', `its probe cannot start (${why})`);
  if (!state.terminated) {
    return isPast(Date.parse(String(state.running?.startedAt)) + HELP_PATIENCE_MS)
      ? unclear('arguments/no-exit', 'it does not end on --help')
      : waiting('arguments/checking', say`${{ image }} to check its arguments`);
  }
  const judged = judgeHelp(state.terminated.exitCode, state.terminated.message);
  if (judged.verdict !== 'rejected')
    return judged.verdict === 'parsed' ? DONE : unclear('arguments/unclear', judged.why);
  const object = `Deployment ${namespace}/${controller}`;
  const edit = command`kubectl edit deployment -n ${namespace} ${controller}`;
  const remedy = advice`Drop or correct ${judged.flag ?? 'it'} where it is set: ${edit}, or in clusterctl's variables. Then run the command again with ${option('supersede', run)}. No controller has been touched.`;
  const text = say`${{ image }} does not take the arguments of ${{ object }}: ${{ detail: judged.complaint }}.`;
  return blocked('arguments/rejected', text, { object, remedy });
}
