import { type Reason, reason, say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import { type Crd, isCrd } from '../../../kube/crds.js';
import { allIn, findIn, groupOf, indexOf } from '../../../kube/objects.js';
import { CERT_MANAGER } from '../../../releases/labels.js';
import { failure, finding, orPass } from '../../../run/checks.js';
import type { KindPlan, PlanContext } from '../../../run/operation.js';
import { apart } from '../../../run/plan/evidence.js';
import { checkApiVersions } from '../api-versions/check.js';
import { type CertManagerPlan, certManagersPointOfNoReturn } from '../cert-manager/plan.js';
import { checkClusterClasses } from '../checks/cluster-classes.js';
import { checkFreezes } from '../checks/freezes.js';
import { checkGitOps } from '../checks/gitops.js';
import { type CrdChange, checkObjects } from '../checks/objects.js';
import { checkPermissions } from '../checks/permissions.js';
import type { CoreMove } from '../checks/support.js';
import { CLUSTER_CRD, findCrd } from '../clusters.js';
import { checkWithDryRuns } from '../dry-run/check.js';
import { admitControllers, withOwnAnnotations } from '../dry-run/controllers.js';
import type { ComponentChange, ProvidersDetails } from '../input.js';
import { repeatedPrefixesOf, withoutPrefix } from '../install/admission.js';
import { belongsTo, crdsOf, deploymentsOf, type Installation, objectsOf } from '../install/installation.js';
import type { LiveObjects } from '../install/live.js';
import { migrationsOf } from '../install/migration-needs.js';
import { controllersAdmittedIn, type PlannedChange } from '../install/plan/change.js';
import { pullProbesOf } from '../install/verify/probe-pod.js';
import { leftoverWebhookNamespace, WEBHOOK_NAMESPACE } from '../inventory.js';
import { operatorsPointOfNoReturn, planOperator } from '../operator/plan.js';
import { countActions } from '../outline.js';
import { certManagerOf, type ProvidersPin, savedProbesOf } from '../pinned.js';
import { componentsOf } from '../render.js';
import { exportReleases } from './export.js';
import { obstacleToRestoring, pointOfNoReturn } from './snapshot.js';
import { chooseStrategy, type RequestedStrategy, type StrategyChoice } from './strategy.js';

/** What the three workflows of this kind each work out in their own way. */
export interface PlanParts {
  live: LiveObjects;
  certManager: CertManagerPlan;
  hops: PlannedChange[][];
  snapshot: Installation[];
  revivals: Installation[];
  inherits?: boolean;
  targets: Record<string, string>;
  /** Where an upgrade moves the core provider. */
  newCore?: CoreMove | undefined;
  checks: Check[];
  /** Values of the providers' variables; the secret ones are saved, so that any worker can redact them. */
  values: string[];
  options: { strategy?: RequestedStrategy; pauseClusters?: boolean; ignoreIssuers?: string[]; waive?: string[] };
}

export const NO_PROVIDERS = { hops: [], snapshot: [], revivals: [], targets: {}, checks: [], values: [] };

export type ProvidersPlan = KindPlan<ProvidersDetails, ProvidersPin>;

const LARGEST_DETAILS_BYTES = 160 * 1024;

/** Runs the checks that every change gets, and puts the plan together. */
export async function assemblePlan(context: PlanContext, parts: PlanParts): Promise<ProvidersPlan> {
  const { hops, live, inherits, options } = parts;
  const choose = (risk?: Reason) => chooseStrategy(options.strategy ?? 'recreate', hops, live.index, risk);
  const isDown = deploymentsOf(parts.snapshot).some((each) => !findIn(live.index, each)?.status?.availableReplicas);
  const unhealthy = reason('strategy/provider-down', 'A provider is down or partly upgraded.');
  const plan = await assembleWith(context, parts, choose(inherits || isDown ? unhealthy : undefined));
  const lacksRoom = plan.checks.some(({ level, code }) => level === 'fail' && code?.endsWith('/quota-exceeded'));
  const noRoom = reason('strategy/no-room', 'A quota has no room for a new pod beside the old one.');
  return options.strategy === 'auto' && plan.pinned.strategy === 'rolling' && lacksRoom
    ? assembleWith(context, parts, choose(noRoom))
    : plan;
}

async function assembleWith(context: PlanContext, parts: PlanParts, choice: StrategyChoice): Promise<ProvidersPlan> {
  const { kube, session, superseding } = context;
  const { live, certManager, hops, snapshot, revivals, targets, options } = parts;
  const installations = hops.map((hop) => hop.map((change) => change.installation));
  const changes = [...(certManager.change ? [certManager.change] : []), ...hops.flat()];
  const all = changes.map((change) => change.installation);
  const succeeds = superseding !== undefined;
  const [forward, imagePrefixes] = await Promise.all([
    admitControllers(kube, [...revivals, ...all], live.index, controllersAdmittedIn(changes)),
    repeatedPrefixesOf(kube, allIn(live.index, objectsOf(snapshot))),
  ]);
  const operator = await planOperator(context, installations, options);
  const probed = options.waive?.includes('image-pull') ? [] : forward.map(withOwnAnnotations);
  const pinned: ProvidersPin = {
    certManager: certManager.change?.installation,
    hops: installations,
    snapshot: snapshot.map((each) => ({
      ...each,
      objects: each.objects.map((object) => withoutPrefix(object, imagePrefixes)),
    })),
    revivals,
    pullProbes: pullProbesOf(probed, [...live.all, ...objectsOf(all)], live.index, {
      startsPrograms: !options.waive?.includes('arguments'),
    }),
    ...(Object.keys(imagePrefixes).length > 0 && { imagePrefixes }),
    ...(options.waive?.includes('leader-election') && { ignoresLeaders: true }),
    provesIssuing: certManager.details.managedBy !== 'absent' && !options.waive?.includes('cert-manager-probe'),
    ignoreIssuers: options.ignoreIssuers ?? [],
    strategy: choice.strategy,
    // With no hop of its own, a successor still lifts its predecessor's pauses.
    pausesClusters: (hops.length > 0 || succeeds) && Boolean(options.pauseClusters),
    removesWebhookNamespace: hops.length > 0 && Boolean(await leftoverWebhookNamespace(kube)),
    inherits: Boolean(parts.inherits),
    ...(operator.git && { git: operator.git }),
  };
  exportReleases(context, pinned);
  const migrations = migrationsOf(installations, live.all.filter(isCrd));
  const { checks, counts } = await checkChanges(context, parts, pinned, migrations.flat());
  const dryRun = { kube, pinned, live: live.index, mayRoll: choice.mayRoll, forward, migrated: migrations[0] ?? [] };
  if (changes.length > 0) checks.push(...(await checkWithDryRuns(dryRun, changes)));
  checks.push(...choice.checks, ...operator.checks);

  const details: ProvidersDetails = {
    targets,
    certManager: certManager.details,
    hops: hops.map((hop, index) => ({
      providers: hop.map((change) => change.shown),
      migrations: (migrations[index] ?? []).map(({ metadata: { name } }) => ({
        crd: name,
        objects: counts.get(name) ?? 0,
      })),
    })),
    strategy: pinned.strategy,
    rolling: choice.rolling,
    revives: revivals.length > 0,
    pausesClusters: pinned.pausesClusters,
    inherits: pinned.inherits,
    ...(pinned.git && { git: true }),
  };
  return {
    changes: changes.length > 0 || succeeds,
    summary: [
      ...(succeeds ? [`take over from run ${superseding}`] : []),
      ...revivals.map(({ name, version }) => `${name}: bring up ${version} first`),
      ...changes.map(({ shown }) => summarise(shown)),
      ...operator.summary,
      ...(pinned.removesWebhookNamespace ? [`remove the leftover namespace ${WEBHOOK_NAMESPACE}`] : []),
    ],
    checks: [
      ...new Map(
        [...parts.checks, ...certManager.checks, ...checks].map((check) => [`${check.name} ${check.message}`, check]),
      ).values(),
    ],
    pointOfNoReturn:
      pointOfNoReturn(snapshot, installations) ??
      operatorsPointOfNoReturn(snapshot, installations) ??
      certManagersPointOfNoReturn(certManager, hops.length === 0),
    details: withinSizeLimit(details),
    pinned,
    secrets: [...new Set(parts.values)].filter((value) => session.redactor.text(value) !== value),
  };
}

async function checkChanges(context: PlanContext, parts: PlanParts, pinned: ProvidersPin, migrated: Crd[]) {
  const { kube, session, progress } = context;
  const { live, certManager, hops, newCore, checks: earlier } = parts;
  const installations = [...certManagerOf(pinned), ...pinned.hops.flat()];
  if (installations.length === 0) return { checks: [], counts: new Map<string, number>() };
  progress('Checking the plan against the management cluster');
  const wanted = indexOf(crdsOf(pinned.hops.flat()));
  const crdChanges = live.all
    .filter(isCrd)
    .filter((crd) => hops.length > 0 && !belongsTo(crd, CERT_MANAGER))
    .map((crd): CrdChange => ({ live: crd, wanted: findIn(wanted, crd) ?? crd }));
  const [objects, classes, apiVersions, ...others] = await Promise.all([
    checkObjects(kube, session.settings.tables, crdChanges, migrated, newCore),
    apart(kube, (own) => checkClusterClasses(own, crdChanges, live.index)),
    checkApiVersions(context, crdChanges),
    checkGitOps(kube, installations, live.index),
    apart(kube, (own) => checkFreezes(own, hops.length > 0 ? findCrd(live.all, CLUSTER_CRD) : undefined)),
    checkPermissions(kube, pinned, live.index, migrated),
  ]);
  const stranded = [...earlier, ...certManager.checks].some(({ name }) => name === 'stored-version');
  // A provider that is down with no way back is brought up only by going on, so what that hides must not refuse the run.
  const isRescue = obstacleToRestoring(pinned.snapshot, live.index) !== undefined;
  const rescued = (check: Check): Check =>
    isRescue && check.level === 'unknown' ? { ...check, level: 'warn', remedy: undefined } : check;
  const checks = [
    ...(stranded ? [] : orPass('stored-version', [], 'No release drops a version in which objects are stored.')),
    ...[...objects.checks, ...classes, ...apiVersions].map(rescued),
    ...others.flat(),
    ...checkDeferredToRun(certManager, pinned, installations),
  ];
  return { checks, counts: objects.counts };
}

/** What only the run itself can show. */
function checkDeferredToRun({ details }: CertManagerPlan, pinned: ProvidersPin, installations: Installation[]) {
  const checks: Check[] = [];
  const needsIt = installations.find(({ objects }) =>
    objects.some(({ apiVersion }) => groupOf(apiVersion) === 'cert-manager.io'),
  );
  if (details.managedBy === 'absent' && needsIt) {
    const text = say`${{ provider: needsIt.name }} needs cert-manager, and the management cluster has none.`;
    const remedy = advice`Install it, or let pawl do so: ${command`pawl cert-manager ensure`}`;
    checks.push(failure('cert-manager/missing', text, remedy));
  }
  const probes = savedProbesOf(pinned);
  const pulled = say`${{ count: probes.length }} new images are pulled before anything is changed.`;
  if (probes.length > 0) checks.push(finding('deferred', 'image-pull/at-start', pulled));
  const count = probes.filter(({ container }) => container.args).length;
  const started = say`${{ count }} new programs are started with their arguments and --help before anything is changed.`;
  if (count > 0) checks.push(finding('deferred', 'arguments/at-start', started));
  return checks;
}

function summarise({ name, from, to, objects, operator }: ComponentChange): string {
  const counts = countActions(objects).map(([action, count]) => `${action} ${count}`);
  const move = from === undefined ? `install ${to}` : from === to ? `repair ${to}` : `${from} -> ${to}`;
  if (operator) return `${name}: ${move}, by the Operator (${operator})`;
  return `${name}: ${move} (${counts.length > 0 ? `objects: ${counts.join(', ')}` : 'inventory only'})`;
}

/** Temporal carries a plan, so a very large one gives up its field-by-field detail, and then its lists of objects. */
function withinSizeLimit(details: ProvidersDetails): ProvidersDetails {
  const components = componentsOf(details);
  const tooLarge = () => Buffer.byteLength(JSON.stringify(details)) > LARGEST_DETAILS_BYTES;
  for (const component of components)
    if (tooLarge()) component.objects = component.objects.map(({ object, action }) => ({ object, action }));
  for (const component of components) {
    if (!tooLarge()) break;
    component.objects = [];
    component.highlights = [...component.highlights.slice(0, 10), 'The rest is too long to show.'];
  }
  return details;
}
