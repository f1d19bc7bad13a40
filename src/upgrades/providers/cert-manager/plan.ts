import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { Crd } from '../../../kube/crds.js';
import { type Deployment, replicasOf } from '../../../kube/workloads.js';
import { minorsBetween } from '../../../lib/kubernetes-versions.js';
import { compareVersions } from '../../../lib/versions.js';
import { CERT_MANAGER, CERT_MANAGER_VERSION_ANNOTATION } from '../../../releases/labels.js';
import { isAllowedStep, isOldEnough, upgradesFrom } from '../../../releases/policy.js';
import type { Releases } from '../../../releases/releases.js';
import { failure, unknown, warning } from '../../../run/checks.js';
import { checkCertManagerSupport } from '../checks/support.js';
import type { ProvidersDetails, UpgradeProvidersInput } from '../input.js';
import { changesAnything, crdsOf } from '../install/installation.js';
import { strandedBy, strandedCheck } from '../install/migration-needs.js';
import { type PlannedChange, planChange } from '../install/plan/change.js';
import { type Baseline, crdsOfRelease, Renderer, type SettingsChoice, sourceOf } from '../install/settings/render.js';
import type { CurrentState } from '../inventory.js';
import { defaultCertManagerVersion } from './default-version.js';
import { findCertManager } from './installed.js';
import { isDowngrade, isRebuild, releaseOf } from './rebuilds.js';

type Request = SettingsChoice & Pick<UpgradeProvidersInput, 'certManagerVersion' | 'skipCertManager' | 'policy'>;

export interface CertManagerPlan {
  details: ProvidersDetails['certManager'];
  /** Absent where it stays as it is. */
  change?: PlannedChange;
  checks: Check[];
}

/**
 * A new cert-manager stays when the providers are rolled back. So it is the point of no return only where there is
 * nothing else to roll back, or where pawl cannot tell what it replaces.
 */
export function certManagersPointOfNoReturn({ change, checks }: CertManagerPlan, isAlone: boolean): string | undefined {
  if (!change) return undefined;
  const { from, to } = change.shown;
  const isBlind = checks.some(({ name }) => name === 'cert-manager-version');
  const moves = from !== undefined && releaseOf(from) !== releaseOf(to);
  return isBlind || (isAlone && moves)
    ? `the installation of cert-manager ${to}, which pawl never downgrades`
    : undefined;
}

/** `core` is the version at which the core provider ends, which the default cert-manager follows. */
export async function planCertManager(
  { kube, session, progress, releases, live }: CurrentState,
  core: string | undefined,
  request: Request,
): Promise<CertManagerPlan> {
  const installed = await findCertManager(kube, live);
  const { timeoutMs, externallyProvisioned } = releases.config.certManager;
  const unchanged = (details: CertManagerPlan['details'], ...checks: Check[]) => ({ details, checks });
  const notOurs = request.skipCertManager || externallyProvisioned || session.settings.certManager === 'external';
  if (notOurs || installed.managedBy === 'external') {
    return unchanged({ managedBy: installed.managedBy === 'absent' ? 'absent' : 'external' });
  }
  if (installed.managedBy === 'unclear') {
    const text = say`It is unclear who manages cert-manager: ${{ detail: installed.why }}.`;
    const remedy = advice`If it is someone else's, pass ${option('skipCertManager', true)} or set \`certManager: external\` for this management cluster.`;
    return unchanged({ managedBy: 'external' }, failure('cert-manager-owner/unclear', text, remedy));
  }

  const ours = installed.managedBy === 'pawl' ? installed : undefined;
  const from = ours?.version;
  const version = await chooseVersion(releases, from, core, request);
  const move = { from, to: version, usual: defaultCertManagerVersion(core) };
  const support =
    version === from ? [] : [checkCertManagerSupport(session.settings.tables, await kube.serverVersion(), move)];
  const details = { managedBy: 'pawl', version, timeoutMs } as const;
  const renderer = new Renderer(sourceOf(releases), live);
  progress(`Rendering cert-manager ${version}`);
  const baseline = await baselineOfBuild(renderer, ours?.running);
  const configured = request.certManagerVersion ? [] : checkConfigured(releases.config.certManager.version, version);
  const ofChoice = [...configured, ...support];
  const isUp = ours?.deployments.length && ours.deployments.every((each) => replicasOf(each) > 0);
  if (isUp && baseline.version === version && version === from && !baseline.objects) {
    const text = say`cert-manager ${{ version }} is not compared with its manifest, which cannot be fetched: ${{ detail: baseline.problem }}`;
    return unchanged(details, warning('source/not-compared', text), ...ofChoice);
  }

  const release = await renderer.withSettings(version, baseline, request);
  const target = { name: CERT_MANAGER, namespace: CERT_MANAGER, version, plain: Boolean(request.resetSettings) };
  const previous = baseline.objects ?? [];
  const change = await planChange(live, { target, from: ours?.running, release, previous });
  if (!changesAnything(change.installation)) return unchanged(details, ...ofChoice);

  const checks = [...change.checks, ...ofChoice];
  const [controller] = ours?.deployments ?? [];
  if (controller && from === undefined) checks.push(unreadableVersion(controller, version));
  const stranded = strandedBy(live.crdsOf(CERT_MANAGER), crdsOf([change.installation]));
  if (stranded.length > 0) {
    const intermediate = await findIntermediate(releases, stranded, from, version);
    const remedy = intermediate && `Upgrade to ${intermediate} first, which has that version and stores a newer one.`;
    checks.push(strandedCheck(`cert-manager ${version}`, stranded, remedy));
  }
  if (ours?.running && minorsBetween(ours.running, version) > 1) {
    const text = say`cert-manager moves from ${{ from: ours.running }} to ${{ version }}; its makers advise one minor at a time.`;
    const remedy = advice`Read the release notes in between, or go in steps: ${command`pawl cert-manager ensure --cert-manager-version VERSION`}`;
    checks.push(warning('cert-manager-jump/skips-minors', text, remedy));
  }
  return { details: { ...details, change: change.shown }, change, checks };
}

function unreadableVersion({ metadata: { name, namespace = '' } }: Deployment, version: string): Check {
  const text = say`Nothing shows which cert-manager is installed, so ${{ version }} may be a downgrade, and may lose your settings.`;
  const mark = command`kubectl annotate --overwrite deployment -n ${namespace} ${name} ${CERT_MANAGER_VERSION_ANNOTATION}=VERSION`;
  return unknown('cert-manager-version/unreadable', text, advice`Say which it is: ${mark}`);
}

/** A rebuild's manifest may be gone from the repository, and its release's is the next best. */
async function baselineOfBuild(renderer: Renderer, version: string | undefined): Promise<Baseline> {
  const own = await renderer.baseline(version);
  if (own.objects || !version || !isRebuild(version)) return own;
  const plain = await renderer.baseline(releaseOf(version));
  return plain.objects ? plain : own;
}

/** Says so where the configuration names another build of the release that stays. */
function checkConfigured(configured: string | undefined, chosen: string): Check[] {
  if (!configured || configured === chosen || releaseOf(configured) !== releaseOf(chosen)) return [];
  const text = say`cert-manager stays at ${{ version: chosen }}, though clusterctl's configuration names ${{ configured }}.`;
  const remedy = isDowngrade(chosen, configured)
    ? 'That is an earlier build; correct the configuration.'
    : advice`To replace it: ${command`pawl cert-manager ensure --cert-manager-version ${configured}`}`;
  return [warning('cert-manager-build/differs', text, remedy)];
}

/** The version that is named, else configured, else goes with the core release; never one below the installed. */
export async function chooseVersion(
  releases: Releases,
  installed: string | undefined,
  core: string | undefined,
  { certManagerVersion: named, policy }: Request,
): Promise<string> {
  const configured = releases.config.certManager.version;
  const wanted = named ?? configured ?? defaultCertManagerVersion(core);
  if (installed === undefined) return wanted;
  if (named && isDowngrade(installed, named)) {
    const text = say`cert-manager is at ${{ installed }}, and ${{ version: named }} would be a downgrade.`;
    throw refusal('downgrade/cert-manager', text, `Name ${installed} or a later version.`);
  }
  if (named) return named;

  const reach = policy?.certManager ?? policy?.upTo;
  const patches =
    reach === 'patch' && !configured ? upgradesFrom(installed, await releases.versions(CERT_MANAGER), reach) : [];
  for (const candidate of [...patches, wanted]) {
    // Only asking for it by name replaces a rebuild with the plain release.
    const advances = !isDowngrade(installed, candidate) && candidate !== releaseOf(installed);
    const allowed = advances && isAllowedStep(installed, candidate, reach);
    if (allowed && (await isOldEnough(policy?.minAge, () => releases.publishedAt(CERT_MANAGER, candidate))))
      return candidate;
  }
  return installed;
}

/** Only improves a refusal's message, so a source that fails yields nothing. */
async function findIntermediate(releases: Releases, stranded: Crd[], from: string | undefined, to: string) {
  const versions = await releases.versions(CERT_MANAGER).catch(() => []);
  for (const version of upgradesFrom(from ?? 'v0.0.0', versions).filter((each) => compareVersions(each, to) < 0)) {
    const crds = await crdsOfRelease(sourceOf(releases), version).catch(() => undefined);
    if (crds && strandedBy(stranded, crds).length === 0) return `cert-manager ${version}`;
  }
  return undefined;
}
