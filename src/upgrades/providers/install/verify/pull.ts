import type { StepResult } from '../../../../api/activities.js';
import type { Blockage } from '../../../../api/errors.js';
import { concurrently } from '../../../../kube/concurrently.js';
import { isRejection } from '../../../../kube/errors.js';
import { keyOf, nameOf } from '../../../../kube/objects.js';
import { statusesOf, troubleOf } from '../../../../kube/readiness.js';
import { POD } from '../../../../kube/types.js';
import type { Pod } from '../../../../kube/workloads.js';
import { RUN_LABEL } from '../../../../run/home.js';
import type { StepContext } from '../../../../run/operation.js';
import { judgeHelp } from './arguments.js';
import { containerNameOf, createProbe, exceedsQuota, type PullProbe, podFor } from './probe-pod.js';

const HELP_PATIENCE_MS = 30_000;
const CANNOT_START = ['CreateContainerError', 'RunContainerError', 'CreateContainerConfigError'];

/** With none of these, the probe has proved all that it can. */
interface Finding {
  waitingOn?: string;
  blockage?: Blockage;
  warning?: string;
}

export async function probeImages(context: StepContext<unknown>, probes: PullProbe[]): Promise<StepResult> {
  if (probes.length === 0) return { state: 'done' };
  const { kube, writer, run } = context;
  const existing = await kube.list<Pod>(POD, { labels: { [RUN_LABEL]: run } });
  const tried = await concurrently(probes, async (probe): Promise<Finding & { pod?: Pod }> => {
    const wanted = podFor(run, probe);
    try {
      const found = existing.find((each) => keyOf(each) === keyOf(wanted));
      const pod = found ?? (await createProbe(wanted, (each) => writer.add(each)));
      return { pod, ...findingOf(run, probe, pod) };
    } catch (error) {
      if (!isRejection(error) || !exceedsQuota(error.message)) throw error;
      return {
        warning: `${probe.image} was not tried first: the quota of ${probe.namespace} has no room for a probe.`,
      };
    }
  });
  const blockage = tried.find((each) => each.blockage)?.blockage;
  const waitingOn = !blockage && tried.find((each) => each.waitingOn)?.waitingOn;
  // A pod that the kubelet turned away will never pull, so it makes room for another. After a failure all go, so that
  // `resume` pulls afresh rather than wait out the kubelet's back-off.
  const over = tried.filter((each) => !waitingOn || (each.waitingOn && each.pod?.status?.phase === 'Failed'));
  await concurrently(over, async ({ pod }) => pod && !pod.metadata.deletionTimestamp && writer.delete(pod));
  if (waitingOn) return { state: 'waiting', on: waitingOn };
  if (blockage) return { state: 'blocked', ...blockage };
  return { state: 'done', warnings: tried.flatMap(({ warning }) => warning ?? []) };
}

export async function removePullProbes({ kube, writer }: StepContext<unknown>): Promise<void> {
  await concurrently(await kube.list(POD, { labels: RUN_LABEL }), (pod) => writer.delete(pod));
}

function findingOf(run: string, probe: PullProbe, pod: Pod): Finding {
  const { image, namespace, controller } = probe;
  // A service mesh may have added containers, whose images prove nothing.
  const { imageID, state = {} } = statusesOf(pod).find(({ name }) => name === containerNameOf(probe)) ?? {};
  const cannotStart = CANNOT_START.includes(state.waiting?.reason ?? '');
  if (!imageID && !state.running && !cannotStart) {
    const trouble = pod.metadata.deletionTimestamp ? undefined : troubleOf(pod);
    if (!trouble?.lasting) return { waitingOn: trouble?.message ?? `the pull of ${image}` };
    const remedy = 'Make the image available to the nodes, or correct its name. No controller has been touched.';
    return { blockage: { cause: `${trouble.message}.`, object: nameOf(pod), remedy } };
  }
  if (!probe.container?.args) return {};

  const unclear = (why: string) => ({ warning: `It is not known whether ${image} takes its arguments: ${why}.` });
  if (cannotStart) return unclear(`its probe cannot start (${state.waiting?.message ?? state.waiting?.reason})`);
  if (!state.terminated) {
    const overdue = Date.now() - Date.parse(String(state.running?.startedAt)) > HELP_PATIENCE_MS;
    return overdue ? unclear('it does not end on --help') : { waitingOn: `${image} to check its arguments` };
  }
  const judged = judgeHelp(state.terminated.exitCode, state.terminated.message as string | undefined);
  if (judged.verdict !== 'rejected') return judged.verdict === 'parsed' ? {} : unclear(judged.why);
  const object = `Deployment ${namespace}/${controller}`;
  const remedy =
    `Drop or correct ${judged.flag ?? 'it'} where it is set: kubectl edit deployment -n ${namespace} ${controller}, or in ` +
    `clusterctl's variables. Then run the command again with --supersede ${run}. No controller has been touched.`;
  return {
    blockage: { cause: `${image} does not take the arguments of ${object}: ${judged.complaint}.`, object, remedy },
  };
}
