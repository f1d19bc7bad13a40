import { Refusal } from '../../../api/errors.js';
import type { Check } from '../../../api/run.js';
import { Releases } from '../../../releases/releases.js';
import { failuresOf, warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { planCertManager } from '../cert-manager/plan.js';
import { checkContracts, hopThatEndsV1beta1 } from '../checks/contracts.js';
import { checkAggregatedApis, checkKubernetesVersion, checkProviderHealth } from '../checks/platform.js';
import type { EnsureCertManagerInput, UpgradeProvidersInput } from '../input.js';
import type { Installation } from '../install/installation.js';
import { LiveObjects, USUAL_KINDS } from '../install/live.js';
import type { PlannedChange } from '../install/plan/change.js';
import { renderDefaults, sourceOf } from '../install/settings/render.js';
import { type CurrentState, coreOf, readInventory } from '../inventory.js';
import { checkOperatorsSource, followOperator } from '../operator/releases.js';
import { assemblePlan, NO_PROVIDERS, type ProvidersPlan } from './assemble.js';
import { type Predecessor, predecessorOf, settingsSavedBy, versionLeftBy } from './predecessor.js';
import { isTakenDown, planProvider } from './provider-plan.js';
import { alignRoutes } from './route.js';
import { snapshotOf } from './snapshot.js';
import { DEFAULT_STRATEGY } from './strategy.js';
import { type Target, targetsOf } from './targets.js';

/** Until `listed`, only the Deployments are sure to be in `live`. */
async function readCurrentState(context: PlanContext): Promise<CurrentState & { listed: Promise<void> }> {
  const { kube, session, signal, progress } = context;
  progress('Reading the management cluster');
  const live = new LiveObjects(kube);
  const listed = live.listKinds(USUAL_KINDS);
  listed.catch(() => {});
  const [releases, { inventory }] = await Promise.all([
    Releases.of(session, { signal, progress }),
    readInventory(kube, live),
  ]);
  await followOperator(kube, releases, inventory);
  return { ...context, releases, live, inventory, listed };
}

/** The API server takes as long to send the CRDs as pawl takes to parse the installed releases. A fault comes again later. */
function parseAhead(releases: Releases, targets: Target[]): void {
  for (const { provider } of targets.filter((each) => !each.provider.operator))
    renderDefaults(sourceOf(releases, provider), provider.version).catch(() => {});
}

export async function planProviders(context: PlanContext, input: UpgradeProvidersInput): Promise<ProvidersPlan> {
  const [current, superseded] = await Promise.all([readCurrentState(context), predecessorOf(context)]);
  const { releases, live, inventory } = current;
  const core = coreOf(inventory);
  const requested = await targetsOf(context.session.settings.tables, releases, inventory, input);
  if (requested.some(({ provider, version }) => version !== provider.version)) await context.expectChanges?.();
  parseAhead(releases, requested);
  await current.listed;
  const health = checkProviderHealth(inventory, live.all);
  const targets = withRepairs(current, requested, superseded);
  if (superseded) live.saved = settingsSavedBy(superseded, live.index);

  const coreTarget = targets.find(({ provider }) => provider === core);
  const coreVersion = coreTarget?.version ?? core.version;
  // A provider that is only repaired keeps its settings, whatever the request says about the others.
  const settingsFor = (target: Target) =>
    requested.some(({ provider }) => provider === target.provider) ? input : { yes: input.yes };
  const [certManager, ...plans] = await Refusal.collect([
    planCertManager(current, coreVersion, input),
    ...targets.map((target) => planProvider(current, target, settingsFor(target), coreTarget)),
  ]);
  const changing = plans.filter(({ changes }) => changes.length > 0);
  const versions = Object.fromEntries(targets.map(({ provider, version }) => [provider.label, version]));
  const routes = changing.map(({ changes }) => changes);
  const installationsOf = (all: PlannedChange[][]) => all.map((hop) => hop.map((change) => change.installation));
  const ending = hopThatEndsV1beta1(current, installationsOf(alignRoutes(routes)));
  const longest = Math.max(...routes.map(({ length }) => length));
  const coreLeads = changing.some(({ provider, changes }) => provider === core && changes.length === longest);
  const hops = alignRoutes(routes, ending >= 0 && coreLeads ? ending : undefined);
  const checks = changing.length > 0 ? await checkTargets(current, coreVersion, installationsOf(hops)) : [];
  for (const { provider, changes } of changing) {
    const route = changes.map(({ installation }) => installation.version);
    checks.push(...(await checkOperatorsSource(context.kube, releases, provider, route)));
  }
  return assemblePlan(context, {
    live,
    certManager,
    hops,
    snapshot: changing.map(({ provider, changes }) => {
      const earlier = superseded?.snapshot.find(({ name }) => name === provider.label);
      const steps = changes.map((change) => change.installation);
      return snapshotOf(provider.version, steps, live.index, earlier);
    }),
    revivals: changing.flatMap(({ revival }) => revival ?? []),
    inherits: Boolean(superseded?.hops.length),
    targets: versions,
    newCore: coreVersion === core.version ? undefined : { from: core.version, to: coreVersion },
    checks: [...plans.flatMap((plan) => plan.checks), ...checks, ...health, ...sourceChecks(releases)],
    values: plans.flatMap((plan) => plan.values),
    options: {
      ...input,
      strategy: input.strategy ?? DEFAULT_STRATEGY,
      pauseClusters: input.pauseClusters || superseded?.pausesClusters,
    },
  });
}

export async function planCertManagerAlone(context: PlanContext, options: EnsureCertManagerInput) {
  const current = await readCurrentState(context);
  await current.listed;
  const { releases, live, inventory } = current;
  const core = inventory.find(({ type }) => type === 'CoreProvider')?.version;
  const certManager = await planCertManager(current, core, options);
  return assemblePlan(context, { ...NO_PROVIDERS, live, certManager, checks: sourceChecks(releases), options });
}

/** Adds the providers that the request does not name, but that an interrupted run has left down or half changed. */
function withRepairs({ inventory, live }: CurrentState, requested: Target[], superseded?: Predecessor): Target[] {
  return inventory.flatMap((provider) => {
    const left = superseded && versionLeftBy(superseded, provider, live.index);
    const named = requested.find((target) => target.provider === provider);
    if (left) return { provider, version: named?.needed ? named.version : left, needed: true, inherited: true };
    const damaged = !provider.operator && (isTakenDown(provider, live) || !provider.recorded);
    return named ?? (damaged ? { provider, version: provider.version, needed: false } : []);
  });
}

async function checkTargets(current: CurrentState, version: string, hops: Installation[][]) {
  const { kube, session, inventory } = current;
  const core = coreOf(inventory);
  const [server, contracts, apis] = await Promise.all([
    kube.serverVersion(),
    checkContracts(current, hops),
    checkAggregatedApis(kube),
  ]);
  const support = checkKubernetesVersion(session.settings.tables, server, version);
  // A core provider that stays is no reason to refuse the upgrade of another.
  if (support.level !== 'pass' && version === core.version) support.level = 'warn';
  return [support, ...contracts, ...apis];
}

function sourceChecks({ warnings, mismatches }: Releases): Check[] {
  return [...failuresOf(new Refusal(mismatches)), ...warnings.map((each) => warning(each.code, each))];
}
