import { findIn, indexOf, type ObjectIndex } from '../../../kube/objects.js';
import { type Deployment, isDeployment, replicasOf } from '../../../kube/workloads.js';
import { compareVersions } from '../../../lib/versions.js';
import { readScope, WHOLE_CLUSTER } from '../../../run/lock/table.js';
import type { PlanContext } from '../../../run/operation.js';
import { supersededPin } from '../../superseded.js';
import { type InstalledProvider, versionRunBy } from '../inventory.js';
import type { ProvidersPin } from '../pinned.js';
import { obstacleToRestoring } from './snapshot.js';

/** Ids of the steps that come before a run's first change to a provider. */
const HARMLESS_STEP = /^(withdraw|pull-images|cert-manager\/.*|hop-1\/(migrate|pause))$/;

/** What a superseded run hands on. The lists are empty where it never got to the providers. */
export type Predecessor = Pick<ProvidersPin, 'hops' | 'snapshot' | 'pausesClusters'>;

export async function predecessorOf(context: PlanContext): Promise<Predecessor | undefined> {
  const { kube, superseding: run } = context;
  const lock = run && (await readScope(kube, WHOLE_CLUSTER)).locks.find((each) => each.run === run);
  const pinned = lock && (await supersededPin<ProvidersPin>(context));
  if (!pinned) return undefined;
  const { step = 'pull-images' } = lock.position;
  const { inherits, pausesClusters } = pinned;
  return inherits || !HARMLESS_STEP.test(step) ? pinned : { hops: [], snapshot: [], pausesClusters };
}

/** The version that the predecessor had begun to install, else the recorded one; undefined where it left the provider alone. */
export function versionLeftBy(
  { hops, snapshot }: Predecessor,
  { label, version: recorded }: InstalledProvider,
  live: ObjectIndex,
): string | undefined {
  const releases = hops.flat().filter(({ name }) => name === label);
  // The inventory is written after each hop, so the first release above it is the one that was under way.
  const next = releases.find(({ version }) => compareVersions(version, recorded) > 0);
  if (!next) return releases.length > 0 ? recorded : undefined;
  const runs = next.objects.filter(isDeployment).some((wanted) => {
    const current = findIn(live, wanted);
    return current && versionRunBy(wanted) && versionRunBy(current) === versionRunBy(wanted);
  });
  const old = snapshot.filter(({ name, version }) => name === label && version === recorded);
  return runs || old.length === 0 || obstacleToRestoring(old, live) ? next.version : recorded;
}

/**
 * The saved objects that still have the user's settings: those of providers that the predecessor stopped half way. A
 * controller that is up, or was installed anew, has the settings itself, with any that were corrected since.
 */
export function settingsSavedBy({ snapshot }: Predecessor, live: ObjectIndex): ObjectIndex {
  const scaledUp = (saved: Deployment) => {
    const current = findIn(live, saved);
    return current && replicasOf(current) > 0 ? current : undefined;
  };
  const wasInstalled = (saved: Deployment) => versionRunBy(scaledUp(saved) ?? saved) !== versionRunBy(saved);
  return indexOf(
    snapshot
      .filter(({ objects }) => !objects.filter(isDeployment).some(wasInstalled))
      .flatMap(({ objects }) => objects.filter((object) => !(isDeployment(object) && scaledUp(object)))),
  );
}
