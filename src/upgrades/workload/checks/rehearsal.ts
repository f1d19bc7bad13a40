/** The checks that ask the management cluster: dry runs of the plan's writes, and who else owns what it changes. */
import { PermanentError } from '../../../api/errors.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { isRejection } from '../../../kube/errors.js';
import { type JsonObject, type KubeObject, nameOf, refOf } from '../../../kube/objects.js';
import { NODE } from '../../../kube/types.js';
import { gitOpsOwnerOf } from '../../../run/delivery/owners.js';
import { CONFIGURE_GIT } from '../../../run/delivery/plan.js';
import { textAt } from '../cluster/contract.js';
import { patchFor } from '../cluster/edits.js';
import type { Observed } from '../cluster/observe.js';
import { groupPatch, topologyPatch } from '../cluster/writes.js';
import { type Hop, hopChanges, isChange, sameState } from '../pinned.js';
import type { GroupSources } from '../plan/moves.js';
import { assertIsClone } from '../templates/clone.js';
import type { Findings } from './findings.js';

/** What Cluster API says to a new `spec.topology.version` while the last one has not reached every Machine. */
const MID_UPGRADE = /version cannot be (changed|decreased)/;
const FINISH_FIRST = 'Finish the version that spec.topology has first: ask for that one, with an image that works.';

/** Every hop's templates, and the first hop's patches: a webhook judges a later one by a spec that is not there yet. */
export async function rehearse(
  kube: KubeClient,
  cluster: KubeObject,
  subjects: GroupSources[],
  hops: Hop[],
  findings: Findings,
) {
  const trials: (() => Promise<unknown>)[] = hops
    .flatMap(({ templates }) => templates)
    .map((clone) => async () => {
      const live = await kube.get(refOf(clone));
      return live ? assertIsClone(kube, live, clone) : kube.create(clone, { dryRun: true });
    });
  const tryPatch = (live: KubeObject | undefined, patch: JsonObject | undefined) => {
    if (live && patch) trials.push(() => kube.patch(refOf(live), 'merge', patch, { dryRun: true }));
  };
  const [first] = hops;
  tryPatch(cluster, first && topologyPatch(cluster, first));
  for (const { group, sources } of subjects) {
    const movesOf = ({ moves }: Hop) => moves.filter(({ id }) => id === group.id);
    for (const move of first ? movesOf(first) : []) tryPatch(group.object, groupPatch(group, move));
    const { infrastructure } = sources;
    for (const { pool } of hops.flatMap(movesOf)) {
      tryPatch(infrastructure, infrastructure && pool && patchFor(infrastructure, pool.edits));
    }
  }
  const failures = await concurrently(
    trials,
    (trial) =>
      trial().then(
        () => undefined,
        (error: unknown) => error,
      ),
    8,
  );
  for (const error of failures) {
    if (error instanceof PermanentError) findings.fail('template-name', error.message, error.details.remedy ?? '');
    else if (isRejection(error))
      findings.fail(
        'admission',
        error.message,
        MID_UPGRADE.test(error.message) ? FINISH_FIRST : 'Remove the cause that the API server names.',
      );
    else if (error) throw error;
  }
}

/** A revert is a downgrade, and KubeadmControlPlane accepts one. */
export async function checkOwners(
  kube: KubeClient,
  cluster: KubeObject,
  subjects: GroupSources[],
  hops: Hop[],
  findings: Findings,
) {
  const written = subjects.flatMap(({ group, sources }) => {
    const moves = hops.flatMap((hop) => hop.moves.filter((move) => move.id === group.id && isChange(move)));
    const pool = moves.some((move) => move.pool) && sources.infrastructure;
    return [...(moves.some(({ from, to }) => !sameState(from, to)) ? [group.object] : []), ...(pool ? [pool] : [])];
  });
  if (hops.some((hop) => hop.topology && hopChanges(hop))) written.push(cluster);
  const owners = await concurrently(written, (object) => gitOpsOwnerOf(kube, object), 8);
  for (const [index, object] of written.entries()) {
    const found = owners[index];
    if (!found) continue;
    const managed = `${nameOf(object)} is managed by ${found.tool} (${found.owner})`;
    if (found.suspended) {
      findings.warn(
        'gitops',
        `${managed}, which is suspended. Put the new version and templates in its source before it resumes.`,
      );
    } else {
      findings.fail(
        'gitops',
        `${managed}, which would revert the upgrade.`,
        `${CONFIGURE_GIT} Or suspend that tool for the run.`,
      );
    }
  }
}

export async function checkSelfHosted(
  kube: KubeClient,
  { cluster, groups }: Observed,
  findings: Findings,
): Promise<void> {
  const machine = groups.flatMap(({ members }) => members)[0]?.machine;
  const [name, id] = [textAt(machine, 'status', 'nodeRef', 'name'), textAt(machine, 'spec', 'providerID')];
  if (!name || !id) return;
  const node = await kube.get({ ...NODE, name }).catch((error: unknown) => {
    if (!isRejection(error)) throw error;
  });
  if (textAt(node, 'spec', 'providerID') !== id) return;
  const message = `${nameOf(cluster)} manages itself: the rollout drains Cluster API's own controllers, so expect passing errors.`;
  findings.warn('self-hosted', message);
}
