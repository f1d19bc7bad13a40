/** Has the Operator install a release, and sees that it works. The Operator itself waits for nothing. */

import type { StepResult, UndoQuestion } from '../../../api/activities.js';
import { permanent } from '../../../api/errors.js';
import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { KubeClient } from '../../../kube/client.js';
import { allIn, nameOf, type ObjectRef } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { closePullRequests, deliver, whyUnderWay } from '../../../run/delivery/deliver.js';
import { blocked, done, waiting } from '../../../run/step-result.js';
import { handOverLeases } from '../install/handover.js';
import { deploymentsOf, type Installation } from '../install/installation.js';
import { LiveObjects } from '../install/live.js';
import { awaitRollout, readControllers } from '../install/verify/rollout.js';
import { probeWebhooks } from '../install/verify/webhook-probe.js';
import { nextRecord, PROVIDER } from '../inventory.js';
import { type Context, type HopArgs, releasesOf } from '../pinned.js';
import { type OperatorObject, operatorErrorOf, versionChange, whyNoDowngrade } from './objects.js';

export interface OperatorArgs extends HopArgs {
  /** The provider's inventory name. */
  name: string;
}

/** The cursor once the object has been seen to ask for the version. */
const ASKED = 'asked';
const SEE_LOG = "Read the Operator's log, and remove the cause; it tries again by itself.";

function subjectOf(context: Context, { hop, name }: OperatorArgs): Installation & { operator: ObjectRef } {
  const installation = releasesOf(context, { hop }).find((each) => each.name === name);
  if (!installation?.operator) throw new Error(`The saved plan does not leave ${name} to the Operator.`);
  return { ...installation, operator: installation.operator };
}

function hopNameOf({ hop }: HopArgs): string {
  return hop === 'restore' ? hop : `hop-${hop + 1}`;
}

async function read(kube: KubeClient, ref: ObjectRef): Promise<OperatorObject> {
  const object = await kube.get<OperatorObject>(ref);
  if (object && !object.metadata.deletionTimestamp) return object;
  const about = { object: nameOf(ref), remedy: 'Create it again.' };
  throw permanent('operator/object-deleted', say`${{ object: about.object }} was deleted.`, about);
}

export function askOperator(context: Context, args: OperatorArgs): Promise<StepResult> {
  const installation = subjectOf(context, args);
  const { operator, version } = installation;
  const object = nameOf(operator);
  return retryOnConflict(async (): Promise<StepResult> => {
    const live = await read(context.kube, operator);
    const refused = whyNoDowngrade(live, version);
    if (refused) {
      await closePullRequests(context);
      const remedy = advice`Go forward: run the upgrade again with ${option('supersede', context.run)}.`;
      return blocked(refused.code, refused, { object, remedy });
    }
    await handOverLeases(context, deploymentsOf([installation]));
    if (live.spec?.version !== version) {
      if (context.cursor === ASKED) {
        context.save('');
        const text = say`Something has changed spec.version of ${{ object }} to ${{ version: live.spec?.version }}.`;
        const remedy = 'Stop the tool that changed it. On resume, pawl sets the version again.';
        return blocked('operator/version-reverted', text, { object, remedy });
      }
      const pending = await deliver(context, versionChange(live, version, hopNameOf(args)));
      if (pending) return pending;
    }
    if (context.cursor !== ASKED) context.save(ASKED);
    if (live.spec?.version === version && live.status?.installedVersion === version)
      return verify(context, installation, live);
    const detail = operatorErrorOf(live);
    const text = say`the Cluster API Operator to install ${{ version }} for ${{ object }}${detail ? say` (${{ detail }})` : ''}`;
    return waiting('operator/installing', text, { object, remedy: SEE_LOG });
  });
}

/** The objects are the Operator's, with its patches, so pawl neither compares nor repairs them. */
async function verify(context: Context, installation: Installation, live: OperatorObject): Promise<StepResult> {
  const { kube, writer } = context;
  const { name, namespace, objects } = installation;
  const detail = operatorErrorOf(live);
  const unfinished = await awaitRollout(context, await readControllers(kube, [installation]));
  if (unfinished?.state === 'waiting' && detail) {
    const text = say`${unfinished.on} (the Operator says: ${{ detail }})`;
    return waiting('operator/reports-error', text, { object: unfinished.object, remedy: SEE_LOG });
  }
  if (unfinished) return unfinished;
  const probed = await probeWebhooks(kube, allIn(await LiveObjects.of(kube, objects), objects));
  if (probed.state !== 'done') return probed;
  // The Operator keeps no inventory, but a record from the days of clusterctl must not go stale.
  await writer.update({ ...PROVIDER, name, namespace }, (record) => nextRecord(installation, record));
  return probed;
}

/** Closes the open pull requests. With the `step` that the run was at, one that was merged just now is waited for. */
export async function withdrawOperatorChanges(
  context: Context,
  { step }: { step?: OperatorArgs },
): Promise<StepResult> {
  const warnings = await closePullRequests(context);
  const ahead = step && (await whyGitIsAhead(context, step));
  const remedy = 'Make the GitOps tool apply it, or revert it in Git.';
  return ahead
    ? waiting('git/not-applied', say`the management cluster to follow Git. ${ahead}`, { remedy })
    : done(warnings.map((text) => reason('git/not-withdrawn', text)));
}

async function whyGitIsAhead(context: Context, args: OperatorArgs): Promise<string | undefined> {
  const { operator, version } = subjectOf(context, args);
  const live = await context.kube.get<OperatorObject>(operator);
  if (!live || live.spec?.version === version) return undefined;
  return whyUnderWay(context, [versionChange(live, version, hopNameOf(args))]);
}

/** For a run that is at `askOperator`: `asked` says whether the cluster has the request, `busy` why it cannot turn back yet. */
export async function operatorsProgress(
  context: Context,
  { step, blocked }: UndoQuestion,
): Promise<{ asked: boolean; busy?: Reason }> {
  const args = step.args as OperatorArgs;
  const { operator, version } = subjectOf(context, args);
  const live = await context.kube.get<OperatorObject>(operator);
  if (live?.spec?.version !== version) {
    const ahead = await whyGitIsAhead(context, args);
    const text = say`${{ why: ahead }} Wait for that, or revert it in Git first.`;
    return { asked: false, busy: ahead ? reason('undo/git-ahead', text) : undefined };
  }
  const installing = live.status?.installedVersion !== version && !blocked;
  const text = say`The Operator is installing ${{ version }} for ${{ object: nameOf(live) }}.`;
  return { asked: true, busy: installing ? reason('undo/operator-installing', text) : undefined };
}
