import { denied, type StepResult, type UndoQuestion, type UndoVerdict } from '../../api/activities.js';
import { type Reason, reason, say, type Text } from '../../api/reasons.js';
import { nameOf, refOf } from '../../kube/objects.js';
import { done } from '../../run/step-result.js';
import { describeSpec, readRollout, sameSpec, specOf } from './cluster/node-version.js';
import { runningWorkOf, sameReference } from './cluster/rollout.js';
import { readHistories, readRelease } from './helm/history.js';
import type { ConstellationUndo } from './input.js';
import type { Context } from './pinned.js';
import { releaseThatReset } from './steps/measurements.js';
import { moveSpec } from './steps/nodes.js';
import { sameVersion } from './versions.js';

const GO_FORWARD = 'Resume it, supersede it with a corrected image or measurements, or abort to stop watching.';

/** An abort leaves a cluster that nodes can join. A rollback also takes back the image, while no node runs it. */
export async function judgeUndo(context: Context, { mode }: UndoQuestion): Promise<UndoVerdict<ConstellationUndo>> {
  const { kube, pinned } = context;
  const { before, spec } = pinned;
  if (mode === 'rollback' && pinned.goesBack) {
    return denied(
      'rollback/of-rollback',
      'A rollback cannot be rolled back. Resume it, or abort it and upgrade again.',
    );
  }
  const [{ nodeVersion, nodes }, histories] = await Promise.all([readRollout(kube), readHistories(kube)]);
  const live = specOf(nodeVersion);
  const movesNodes = !sameSpec(before.spec, spec);
  const written = movesNodes && sameSpec(live, spec);
  if (mode === 'rollback' && written) {
    const joined = nodes.find(
      ({ image }) => !sameReference(image, before.spec.image) && sameReference(image, spec.image),
    );
    const asked = say`The operator has been told to upgrade Kubernetes, which cannot be taken back. ${GO_FORWARD}`;
    if (pinned.components) return denied('rollback/kubernetes-requested', asked);
    if (joined)
      return denied('rollback/image-in-use', say`${{ node: joined.name }} already runs the new image. ${GO_FORWARD}`);
  }
  const interrupted = pinned.releases.find(({ name }) => histories.get(name)?.interrupted);
  const undo = {
    release: interrupted?.name ?? (await releaseThatReset(kube, pinned, histories)),
    nodeVersion: mode === 'rollback' && written,
    measurements: pinned.measurements !== undefined && (mode === 'rollback' || (movesNodes && !written)),
    featureGate: pinned.setsFeatureGate && live.kubernetesClusterVersion !== spec.kubernetesClusterVersion,
  };
  return { state: 'allowed', undo };
}

export function restoreNodeVersion(context: Context): Promise<StepResult> {
  return moveSpec(context, context.pinned.spec, context.pinned.before.spec);
}

/** Says what an abort or a rollback has not taken back. */
export async function reportRemains({ kube, pinned, run }: Context): Promise<StepResult> {
  const [rollout, histories] = await Promise.all([readRollout(kube), readHistories(kube)]);
  const warnings: Reason[] = [];
  const warn = (code: string, text: Text) => warnings.push(reason(code, text));
  const again = 'Upgrade the services again to get it.';
  for (const { name: release, from } of pinned.releases) {
    const base = histories.get(release)?.base;
    const version = base && (await readRelease(kube, base)).chart.metadata.version;
    if (!version || sameVersion(version, from ?? '')) continue;
    const state = pinned.goesBack ? 'rolled back' : from ? 'upgraded' : 'installed';
    warn('undo/release-stays', say`${{ release }} stays ${{ state }}, at ${{ version }}.`);
  }
  if (warnings.length > 0 && !pinned.goesBack) {
    for (const { name: release } of pinned.releases.filter(({ name }) => !histories.has(name))) {
      warn('undo/release-missing', say`${{ release }} is not installed yet. ${again}`);
    }
    warn('undo/can-go-further', say`To go back further, where that is safe: pawl constellation rollback ${{ run }}`);
  }
  for (const each of pinned.releases.flatMap(({ handover }) => handover?.storageClasses ?? [])) {
    if (await kube.get(refOf(each))) continue;
    warn('undo/storage-class-missing', say`${{ object: nameOf(each) }} is missing. ${again}`);
  }
  const spec = describeSpec(specOf(rollout.nodeVersion));
  if (runningWorkOf(rollout)) warn('undo/rollout-continues', say`The node operator goes on rolling out ${{ spec }}.`);
  return done(warnings);
}
