import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { type Crd, isCrd, listedVersionsOf } from '../../../kube/crds.js';
import { findIn, indexOf, type KubeObject, refOf } from '../../../kube/objects.js';
import { replicasOf } from '../../../kube/workloads.js';
import { warning } from '../../../run/checks.js';
import { changesAnything, crdsOf, type Installation } from '../install/installation.js';
import type { LiveObjects } from '../install/live.js';
import { migrationNeeds, strandedBy, strandedCheck } from '../install/migration-needs.js';
import { type PlannedChange, planChange, planLaterChange } from '../install/plan/change.js';
import { type Baseline, Renderer, type SettingsChoice, sourceOf } from '../install/settings/render.js';
import { type CurrentState, controllersOf, type InstalledProvider, versionRunBy } from '../inventory.js';
import { routeOf } from './route.js';
import type { Target } from './targets.js';

/** As an interrupted upgrade leaves it: with no controller, or one at zero replicas. */
export function isTakenDown(provider: InstalledProvider, live: LiveObjects): boolean {
  const controllers = controllersOf(provider, live.all);
  return controllers.length === 0 || controllers.some((each) => replicasOf(each) === 0);
}

/** One change for each of its hops, and none where it is as it should be. `values` are those of its variables. */
export async function planProvider(current: CurrentState, target: Target, request: SettingsChoice, core?: Target) {
  const { releases, live, progress } = current;
  const { provider } = target;
  const { label, namespace, type, name } = provider;
  const operator = provider.operator && { operator: refOf(provider.operator) };
  const stays = target.version === provider.version;
  // The Operator repairs what it has installed, and would undo any other repair.
  if (stays && provider.operator?.spec?.version === target.version && !target.inherited)
    return { provider, changes: [], checks: [], values: [] };
  const renderer = new Renderer(sourceOf(releases, provider), live);
  const { values } = renderer;
  progress(`Rendering ${label} ${target.version}`);
  const [route, baseline] = await Promise.all([
    routeOf(releases, target, live.crdsOf(provider.label), core),
    runningBaseline(renderer, provider),
  ]);
  if (!target.needed && !baseline.objects) {
    const [code, state] = isTakenDown(provider, live)
      ? ['source/cannot-repair', 'is down and cannot be repaired']
      : ['source/not-compared', 'is not compared with its manifest'];
    const text = say`${{ provider: label }} ${{ version: provider.version }} ${state}, since its release cannot be fetched: ${{ detail: baseline.problem }}`;
    return { provider, changes: [], checks: [warning(code, text)], values: [] };
  }

  const changes: PlannedChange[] = [];
  const plain = Boolean(request.resetSettings);
  for (const version of route.versions) {
    const release = await renderer.withSettings(version, baseline, request);
    const last = changes.at(-1)?.installation;
    const change = {
      target: { name: label, namespace, version, provider: { type, name }, plain, ...operator },
      from: last?.version ?? provider.version,
      release,
      previous: last?.objects ?? baseline.objects ?? [],
    };
    progress(`Checking ${label} ${version}`);
    changes.push(last ? planLaterChange(live, change) : await planChange(live, change));
  }

  const [{ installation: first }] = changes as [PlannedChange];
  if (stays && !operator && provider.recorded && !target.inherited && !changesAnything(first))
    return { provider, changes: [], checks: [], values };
  const revival = operator ? undefined : await revivalOf(renderer, baseline, provider, first);
  const own = stays ? checkCrdsAreNotAhead(provider, live, first) : route.checks;
  return { provider, changes, revival, checks: [...own, ...changes.flatMap((change) => change.checks)], values };
}

/** An interrupted upgrade may have written CRDs that the recorded release can no longer serve. */
function checkCrdsAreNotAhead(provider: InstalledProvider, live: LiveObjects, recorded: Installation): Check[] {
  const stranded = strandedBy(live.crdsOf(provider.label), crdsOf([recorded]));
  if (stranded.length === 0) return [];
  const remedy = `Its CRDs are from a newer release than its inventory record; name that release of ${provider.label} too.`;
  return [strandedCheck(`${provider.label} ${provider.version}`, stranded, remedy)];
}

/** After an interrupted upgrade the inventory and the controller disagree; the settings are on what the controller runs. */
async function runningBaseline(renderer: Renderer, provider: InstalledProvider): Promise<Baseline> {
  const recorded = await renderer.baseline(provider.version);
  const tagsOf = (objects: KubeObject[]) =>
    controllersOf(provider, objects).flatMap((each) => versionRunBy(each) ?? []);
  const expected = recorded.objects ? tagsOf(recorded.objects) : [provider.version];
  const running = tagsOf([...renderer.live.asUserLeftThem.values()]).find((version) => !expected.includes(version));
  const actual = running === undefined ? undefined : await renderer.baseline(running);
  return actual?.objects ? actual : recorded;
}

/** Migration needs conversion webhooks, so a provider that is down is first brought up on the release that its CRDs are from. */
async function revivalOf(renderer: Renderer, baseline: Baseline, provider: InstalledProvider, next: Installation) {
  const { live } = renderer;
  const current = live.crdsOf(provider.label);
  const successorIn = (objects: KubeObject[], crd: Crd) => findIn(indexOf(objects), crd) ?? crd;
  const migrates = current.some((crd) => migrationNeeds(crd, successorIn(next.objects, crd)));
  if (!migrates || !isTakenDown(provider, live)) return undefined;

  const knowsLiveVersions = (objects: KubeObject[]) =>
    current.every((crd) =>
      listedVersionsOf(crd).every((each) => listedVersionsOf(successorIn(objects, crd)).includes(each)),
    );
  const installed =
    baseline.version && baseline.objects && knowsLiveVersions(baseline.objects) ? baseline.version : undefined;
  const objects = installed ? (await renderer.withSettings(installed, baseline, {})).objects : next.objects;
  const rest = objects.filter((object) => !isCrd(object));
  return { ...next, version: installed ?? next.version, objects: rest, changed: [], replaced: [], dropped: [] };
}
