import { isDeepStrictEqual } from 'node:util';
import { denied, type UndoQuestion, type UndoVerdict } from '../../api/activities.js';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { advice, command } from '../../api/remedies.js';
import { concurrently } from '../../kube/concurrently.js';
import { conditionOf, keyOf } from '../../kube/objects.js';
import { troubleOf } from '../../kube/readiness.js';
import { containersOf, type PodSpec, splitImage } from '../../kube/workloads.js';
import { sameMinor } from '../../lib/kubernetes-versions.js';
import { readScope, WHOLE_CLUSTER } from '../../run/lock/table.js';
import { upgradeToUndo } from '../../run/lock/undoable.js';
import type { PlanContext } from '../../run/operation.js';
import { readPin } from '../../run/plan/pin.js';
import { findCertManager } from './cert-manager/installed.js';
import { tryScaleDown } from './dry-run/requests.js';
import { undoBeforeInstalling } from './early-undo.js';
import type { ProvidersUndo, RollbackUpgradeInput } from './input.js';
import { changesAnything, objectsOf } from './install/installation.js';
import { LiveObjects, USUAL_KINDS } from './install/live.js';
import { planChange } from './install/plan/change.js';
import { type Controller, controllerGap, isDown, readControllers } from './install/verify/rollout.js';
import { readInventory } from './inventory.js';
import { operatorsProgress } from './operator/steps.js';
import { type Context, certManagerOf, finalInstallations, type ProvidersPin } from './pinned.js';
import { assemblePlan, NO_PROVIDERS, type ProvidersPlan } from './plan/assemble.js';
import { predecessorOf } from './plan/predecessor.js';
import { obstacleToRollback, snapshotOf } from './plan/snapshot.js';
import { DEFAULT_STRATEGY } from './plan/strategy.js';

/** Whether a run can turn back from where it is, and what that takes. */
export async function judgeUndo(context: Context, question: UndoQuestion): Promise<UndoVerdict<ProvidersUndo>> {
  const { mode, step, atSafePoint } = question;
  const { pinned, kube } = context;
  const asking = step.activity === 'askOperator' ? (step.args as ProvidersUndo['asking']) : undefined;
  const allow = (undo: ProvidersUndo = {}) => ({ state: 'allowed', undo: { ...undo, asking } }) as const;
  const isUnhealthy = async () => (await readControllers(kube, finalInstallations(pinned.hops))).some(controllerGap);
  const restore = async (): Promise<UndoVerdict<ProvidersUndo>> => {
    const obstacle = await obstacleToRollback(kube, pinned.snapshot);
    if (obstacle) return denied(obstacle.code, obstacle);
    const stopsFirst = pinned.strategy === 'rolling' && (await mayRunOtherMinor(context)) && (await canStop(context));
    return allow({ restore: true, ...(stopsFirst && { stopsFirst }) });
  };
  // What a superseded run broke is this run's to repair, even if it has changed nothing itself.
  const undoOwn = async (undo?: ProvidersUndo) =>
    pinned.inherits && (mode === 'rollback' || (await isUnhealthy())) ? restore() : allow(undo);

  if (asking) {
    const { asked, busy } = await operatorsProgress(context, question);
    if (busy) return denied(busy.code, busy);
    // Between two providers everything works, and an abort can leave it so.
    return !asked && mode === 'abort' ? undoOwn() : restore();
  }
  const early = undoBeforeInstalling(question);
  const followsOperator = step.activity === 'scaleDown' && pinned.hops.flat().some(({ operator }) => operator);
  if (early && !(followsOperator && mode === 'rollback')) return undoOwn(early);
  if (step.activity === 'installCertManager' || step.activity === 'verifyCertManager') {
    const isUp = async () => !(await readControllers(kube, certManagerOf(pinned))).some(isDown);
    if (question.blocked && (await isUp())) return undoOwn();
    return denied(
      'undo/cert-manager-partly-upgraded',
      'cert-manager is partly upgraded, and pawl never downgrades it.',
    );
  }

  return atSafePoint && mode === 'abort' && !(await isUnhealthy()) ? undoOwn() : restore();
}

/** Such a controller must not see the snapshot's objects, which lack fields and permissions on which it relies. */
async function mayRunOtherMinor({ kube, pinned }: Context): Promise<boolean> {
  const moved = pinned.snapshot.filter(({ name, version }) =>
    pinned.hops.flat().some((each) => each.name === name && !sameMinor(each.version, version)),
  );
  const isStillOld = async ({ wanted, live, pods }: Controller) => {
    const releaseOf = (pod: PodSpec) =>
      containersOf(pod)
        .map(({ image }) => splitImage(image))
        .map(({ name, suffix }) => name + suffix);
    const isOld = (pod: PodSpec) => isDeepStrictEqual(releaseOf(pod), releaseOf(wanted.spec.template.spec));
    const ready = (await pods()).filter((pod) => conditionOf(pod, 'Ready')?.status === 'True');
    // Unless it keeps failing, a new pod may become ready at any moment.
    const isFailing = (await pods()).some((pod) => !isOld(pod.spec) && troubleOf(pod)?.lasting);
    const isNoneComing = isFailing || (live && isOld(live.spec.template.spec));
    return isNoneComing && ready.length > 0 && ready.every(({ spec }) => isOld(spec));
  };
  return !(await concurrently(await readControllers(kube, moved), isStillOld)).every(Boolean);
}

/** A rolling plan has not tried this. Where a policy forbids it, to roll back is better than to have no way back. */
async function canStop({ kube, pinned }: Context): Promise<boolean> {
  const controllers = (await readControllers(kube, pinned.snapshot)).flatMap(({ live }) => live ?? []);
  const tried = await concurrently(controllers, (live) => tryScaleDown(kube, live, pinned));
  return !tried.some(({ refusal }) => refusal);
}

export async function areControllersDown({ kube, pinned }: Context): Promise<boolean> {
  const controllers = await readControllers(kube, [...certManagerOf(pinned), ...finalInstallations(pinned.hops)]);
  // A controller that only the new release has is not down, but not there yet.
  const known = new Set([...objectsOf(pinned.snapshot), ...(pinned.certManager?.previous ?? [])].map(keyOf));
  return controllers.some(
    (each) => isDown(each) && (each.live || known.has(keyOf(each.wanted)) || pinned.snapshot.length === 0),
  );
}

/** Plans the installation of the last finished upgrade's snapshot. It needs no repository. */
export async function planRollback(context: PlanContext, input: RollbackUpgradeInput): Promise<ProvidersPlan> {
  const { kube, session, uid } = context;
  const live = new LiveObjects(kube);
  const [{ finished }, { inventory }] = await Promise.all([
    readScope(kube, WHOLE_CLUSTER),
    readInventory(kube, live),
    live.listKinds(USUAL_KINDS),
  ]);
  const changing = finished.filter(
    ({ type, outcome }) => outcome === 'done' && ['upgradeProviders', 'rollbackUpgrade'].includes(type),
  );
  const lastDone = changing.find(({ type }) => type === 'upgradeProviders');
  // Once it is rolled back there is nothing to do, whatever was tried since.
  const named = input.upgrade ?? (changing[0] === lastDone ? undefined : lastDone?.run);
  const last = upgradeToUndo(finished, 'upgradeProviders', 'providers', named);
  const { run } = last;
  if (last !== lastDone) {
    const text = say`Run ${{ run }} is not the last upgrade of providers that succeeded, and no other can be rolled back.`;
    throw refusal('rollback/not-last-upgrade', text, advice`To find that run: ${command`pawl list`}`);
  }

  const { pinned } = await readPin<ProvidersPin>(kube, session.redactor, { uid, run });
  const snapshot = changing[0] === last ? pinned.snapshot : [];
  await live.include(objectsOf(snapshot));
  const obstacle = await obstacleToRollback(kube, snapshot);
  if (obstacle) {
    const text = say`Run ${{ run }} cannot be rolled back. ${obstacle}`;
    throw refusal(obstacle.code, text, 'Go forward instead, to a release with the fix.');
  }

  const changes = await concurrently(snapshot, async (installation) => {
    const { name, namespace, version, provider, operator, objects, previous } = installation;
    const from = inventory.find(({ label }) => label === name)?.version;
    const left = finalInstallations(pinned.hops).find((each) => each.name === name)?.version;
    if (from !== left) {
      const text = say`Run ${{ run }} left ${{ provider: name }} at ${{ version: left }}, but it is now ${{ installed: from ?? 'gone' }}.`;
      const remedy = 'Something else has changed it since, so the snapshot no longer applies.';
      throw refusal('rollback/changed-since', text, remedy);
    }
    const release = { objects, source: `the snapshot of run ${run}`, settings: [], checks: [] };
    const target = { name, namespace, version, provider, plain: false, ...(operator && { operator }) };
    return planChange(live, { target, from, release, previous });
  });
  const hop = changes.filter(({ installation, shown }) => changesAnything(installation) || shown.from !== shown.to);
  const { managedBy } = await findCertManager(kube, live);
  return assemblePlan(context, {
    ...NO_PROVIDERS,
    live,
    certManager: { details: { managedBy: managedBy === 'unclear' ? 'external' : managedBy }, checks: [] },
    hops: hop.length > 0 ? [hop] : [],
    snapshot: hop.map(({ installation, shown }) => snapshotOf(shown.from ?? shown.to, [installation], live.index)),
    targets: Object.fromEntries(snapshot.map(({ name, version }) => [name, version])),
    options: {
      ...input,
      strategy: input.strategy ?? DEFAULT_STRATEGY,
      pauseClusters: input.pauseClusters || (await predecessorOf(context))?.pausesClusters,
    },
  });
}
