/** What a plan adds for the providers that the Operator installs. */

import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { isRejection } from '../../../kube/errors.js';
import { keyOf, nameOf, refOf } from '../../../kube/objects.js';
import { missingPermissions } from '../../../kube/permissions.js';
import { sameMinor } from '../../../lib/kubernetes-versions.js';
import { compareVersions } from '../../../lib/versions.js';
import { failure, unknown, warning } from '../../../run/checks.js';
import { patched } from '../../../run/delivery/change.js';
import { SUSPEND_IT } from '../../../run/delivery/owners.js';
import { bypassOf, CONFIGURE_GIT, type GitPin, GitPlan } from '../../../run/delivery/plan.js';
import { WHOLE_CLUSTER } from '../../../run/lock/table.js';
import type { PlanContext } from '../../../run/operation.js';
import { checkOwners } from '../checks/gitops.js';
import { DRY_RUN, GRANT } from '../dry-run/result.js';
import type { Installation } from '../install/installation.js';
import { listOperatorObjects, OPERATOR_GROUP, type OperatorObject, versionChange } from './objects.js';
import { configMapsOf } from './releases.js';

const FIRST_OF_V1BETA2 = 'v1.11.0-0';
const WAY_OUT = `${CONFIGURE_GIT} ${SUSPEND_IT}`;

export async function planOperator(
  context: PlanContext,
  hops: Installation[][],
  options: { waive?: string[]; pauseClusters?: boolean },
): Promise<{ checks: Check[]; summary: string[]; git?: GitPin }> {
  const moves = hops.flatMap((hop, index) =>
    hop.flatMap(({ operator: ref, version }) => (ref ? { ref, key: keyOf(ref), version, index } : [])),
  );
  if (moves.length === 0 && context.superseding === undefined) return { checks: [], summary: [] };
  const firstMoves = moves.filter((move) => move === moves.find(({ key }) => key === move.key));
  const git = await GitPlan.open(context, options.waive);
  const checks = moves.length > 0 ? await checkLimits(context, hops) : [];
  const latest = new Map<string, OperatorObject>();
  for (const { ref, key, version } of firstMoves) {
    const object = await context.kube.get<OperatorObject>(ref);
    if (!object) continue;
    latest.set(key, object);
    checks.push(...checkIdle(object, version, context), ...(await checkDryRun(context, object, version)));
    const touched = [{ live: object, fields: [['spec', 'version']] }];
    if (!(await git?.takes(object))) checks.push(...(await checkOwners(context.kube, touched, WAY_OUT)));
  }

  for (const { key, version, index } of moves) {
    const object = latest.get(key);
    if (!object || object.spec?.version === version || !git?.has(object)) continue;
    await git.rehearse(versionChange(object, version, `hop-${index + 1}`));
    latest.set(key, patched(object, { spec: { version } }));
  }
  const pin = await git?.pin(WHOLE_CLUSTER);
  if (pin?.objects.length && options.pauseClusters && context.session.settings.git?.pullRequests) {
    const message = 'The Clusters would stay paused, and not heal, for as long as a pull request is open.';
    checks.push(failure('git/pause-clusters', message, advice`Leave out ${option('pauseClusters')}.`));
  }
  const delivery = git ?? bypassOf(context, options.waive);
  return { checks: [...checks, ...(delivery?.checks ?? [])], summary: delivery?.summary ?? [], git: pin };
}

/** What the Operator's v0.28 would refuse only once the version has been set. Other releases of it differ, so it can be waived. */
async function checkLimits({ kube }: PlanContext, hops: Installation[][]): Promise<Check[]> {
  const objects = await listOperatorObjects(kube);
  const checks: Check[] = [];
  let core = objects.find(({ kind }) => kind === 'CoreProvider')?.status?.installedVersion;
  const listing = { verb: 'list', group: OPERATOR_GROUP, resource: 'coreproviders' };
  if (!core && (await missingPermissions(kube, [listing])).length > 0) {
    const text = 'pawl may not list CoreProviders, so it cannot tell whether the Operator would refuse this upgrade.';
    checks.push(unknown('operator-limits/core-forbidden', text, GRANT));
  }
  for (const hop of hops) {
    core = hop.find(({ provider }) => provider?.type === 'CoreProvider')?.version ?? core;
    if (!core || compareVersions(core, FIRST_OF_V1BETA2) >= 0 || !hop.some(({ operator }) => operator)) continue;
    const text = say`The Operator's v0.28 upgrades no provider that leaves Cluster API at ${{ core }}, on the contract v1beta1.`;
    const remedy = 'Go to v1.11 or later, or use an Operator made for that contract.';
    checks.push(failure('operator-limits/old-contract', text, remedy));
    break;
  }
  for (const object of objects.filter(({ spec }) => spec?.fetchConfig?.selector)) {
    const { length } = await configMapsOf(kube, object);
    if (length < 2) continue;
    const text = say`${{ object: nameOf(object) }} selects ${{ count: length }} ConfigMaps. The Operator's v0.28 can then neither upgrade another provider, nor retry or undo an upgrade of this one.`;
    const remedy = 'Load the releases with `clusterctl operator preload`, and remove the selector.';
    checks.push(failure('operator-limits/several-configmaps', text, remedy));
  }
  return checks;
}

function checkIdle(object: OperatorObject, next: string, { superseding }: PlanContext): Check[] {
  const [asked, installed] = [object.spec?.version, object.status?.installedVersion];
  if (!asked || asked === installed || superseding !== undefined) return [];
  const text = say`${{ object: nameOf(object) }} already asks for ${{ asked }}, and the Operator has not finished replacing ${{ installed }}.`;
  // Going back to the installed version, or on with the one that is asked for, gets in nobody's way.
  if (next === asked || next === installed) return [warning('operator/busy', text)];
  const remedy = `Wait for it, or run this command with ${asked} or ${installed} first.`;
  return [failure('operator/busy-with-other-version', text, remedy)];
}

async function checkDryRun({ kube }: PlanContext, object: OperatorObject, version: string): Promise<Check[]> {
  try {
    await kube.patch(refOf(object), 'merge', { spec: { version } }, DRY_RUN);
    return [];
  } catch (error) {
    if (!isRejection(error)) throw error;
    const remedy = 'Remove the cause that the API server names.';
    return [failure('dry-run/operator-refused', say`${{ refusal: error.message }}`, remedy)];
  }
}

/** The Operator's first new minor, from which it does not go back. */
export function operatorsPointOfNoReturn(snapshot: Installation[], hops: Installation[][]): string | undefined {
  const leavesMinor = ({ name, version }: Installation) =>
    snapshot.some((before) => before.name === name && !sameMinor(before.version, version));
  const first = hops.flat().find((each) => each.operator && leavesMinor(each));
  return first && `the Operator's installation of ${first.name} ${first.version}, since it installs no lower minor`;
}
