/** Says whether a run can stop or turn back from where the live cluster is. */
import { denied, type UndoQuestion, type UndoVerdict } from '../../api/activities.js';
import { type Reason, reason, say } from '../../api/reasons.js';
import { nameOf } from '../../kube/objects.js';
import { sameVersion } from '../../lib/kubernetes-versions.js';
import { judgeAddonsBack } from './addons/undo.js';
import { whyNotRevert } from './checks/versions.js';
import { whyNotRebaseBack } from './class/pin.js';
import { hasExternalEtcd } from './cluster/distributions.js';
import { type Machine, type Observed, SLOTS } from './cluster/group.js';
import { topologyVersionOf } from './cluster/topology.js';
import { topologyPatch } from './cluster/writes.js';
import { whyCoreDNSStays } from './coredns/undo.js';
import type { WorkloadUndo } from './input.js';
import { type Hop, type HopArgs, hopOf, isChange } from './pinned.js';
import { knowsStartingState, reversed } from './plan/rollback.js';
import { whyGitIsAhead } from './steps/git.js';
import { type Context, readClusterIfThere, statusOfMoves, whyNotAbort } from './steps/live-state.js';

/**
 * A Machine of the control plane that has no Node may be a member of etcd all the same, which only its boot log tells.
 * That its infrastructure is not ready proves nothing: some providers report it only after the join.
 */
export function mayBeInEtcd({ groups }: Pick<Observed, 'groups'>, back: Pick<Hop, 'moves'>): Machine | undefined {
  const group = groups.find(({ role }) => role === 'controlPlane');
  const move = back.moves.find(({ id }) => id === group?.id);
  if (!group || !move || !isChange(move)) return undefined;
  // There it is no member, but its API server may have written as the newer version.
  if (hasExternalEtcd(group.object) && sameVersion(group.version, move.to.version)) return undefined;
  return group.machines.find(({ joined, object }) => !joined && object.spec?.bootstrap?.dataSecretName);
}

export async function judgeUndo(
  context: Context,
  { mode, step, unattended }: UndoQuestion,
): Promise<UndoVerdict<WorkloadUndo>> {
  const { pinned } = context;
  const index =
    (step.args as Partial<HopArgs> | undefined)?.hop ??
    (step.activity === 'withdrawFromGit' ? 0 : pinned.hops.length - 1);
  const hop = hopOf(pinned, index);
  const allowed = (restore: boolean) => ({ state: 'allowed', undo: { hop: index, restore } }) as const;
  const observed = await readClusterIfThere(context);
  if (!observed)
    return mode === 'abort' ? allowed(false) : denied('rollback/cluster-deleted', 'The Cluster was deleted.');
  const ahead = await whyGitIsAhead(context, observed, index);
  if (ahead) return denied('undo/git-ahead', say`${{ why: ahead }} Wait for that, or revert it in Git first.`);
  if (mode === 'abort') {
    const unsafe = await whyNotAbort(context, observed, hop);
    return unsafe ? denied(unsafe.code, unsafe) : allowed(false);
  }
  const what = step.activity === 'moveAddons' ? 'a version of the add-on' : 'an image';
  const forward = `To go forward, ask again with ${what} that works, and supersede this run (on the command line: --supersede ${context.run}).`;
  if (!knowsStartingState(pinned, index)) {
    const text = say`The superseded run started this rollout, and pawl does not know what came before it. ${forward}`;
    return denied('rollback/start-unknown', text);
  }
  const back = reversed(hop);
  const begun = hop.rollback !== undefined || (await hasBegun(context, observed, back));
  const addons = await judgeAddonsBack(context, observed.cluster, hop);
  if (!begun && !addons.begun && index > 0) {
    const reached = say`The workload cluster has reached ${{ version: pinned.hops[index - 1]?.version }}`;
    return denied(
      'rollback/hop-finished',
      say`${reached}, and Kubernetes cannot be downgraded. Abort the run to stay there.`,
    );
  }
  const unsafe = (begun && ((await whyNotRestore(context, observed, back)) ?? whyCoreDNSStays(hop))) || addons.unsafe;
  if (unsafe) return denied(unsafe.code, unsafe.code === 'rollback/coredns' ? unsafe : say`${unsafe} ${forward}`);
  const unknown = unattended && begun && mayBeInEtcd(observed, back);
  if (unknown) {
    const doubt = say`${{ machine: unknown.name }} has no Node, but may have joined etcd.`;
    const way = `If its boot log shows that it has not: pawl rollback ${context.run}`;
    return { ...denied('rollback/may-be-in-etcd', say`${doubt} ${way}`), needsPerson: true };
  }
  // A pull request may still be merged before it is closed.
  const { state, undo } = allowed(begun || addons.begun || pinned.git !== undefined);
  return { state, undo: { ...undo, ...(addons.names.length > 0 && { addons: addons.names }) } };
}

async function hasBegun(context: Context, observed: Observed, back: Hop): Promise<boolean> {
  if (back.topology) return topologyPatch(observed.cluster, back) !== undefined;
  const statuses = await statusOfMoves(context, observed, back);
  return statuses.some(({ move, written }) => isChange(move) && written !== 'yes');
}

async function whyNotRestore(context: Context, observed: Observed, back: Hop): Promise<Reason | undefined> {
  if (back.topology) {
    const [live, { to }] = [topologyVersionOf(observed.cluster), back.topology];
    const text = say`Cluster API does not let spec.topology.version go back from ${{ from: live }} to ${{ to }}.`;
    return live === to
      ? whyNotRebaseBack(context, observed.cluster, back.topology.class)
      : reason('rollback/topology-version', text);
  }
  for (const { move, group, written } of await statusOfMoves(context, observed, back)) {
    if (written === 'foreign')
      return reason('rollback/changed-by-others', say`Someone else has changed ${{ object: group.name }}.`);
    const unsafe = isChange(move) && whyNotRevert(group, move);
    if (unsafe) return unsafe;
    for (const slot of SLOTS) {
      const [ref, name] = [group.templates[slot]?.ref, move.to[slot]];
      const gone = ref && name && name !== ref.name && !(await context.kube.get({ ...ref, name }));
      if (gone)
        return reason('rollback/template-deleted', say`${{ object: nameOf({ ...ref, name }) }} has been deleted.`);
    }
  }
  return undefined;
}
