/** The providers' part of what `pawl route` reads: what is installed, and where each could go. */
import type { ReadEstateInput } from '../../api/route.js';
import { concurrently } from '../../kube/concurrently.js';
import { grouped } from '../../lib/grouped.js';
import { minorOf } from '../../lib/kubernetes-versions.js';
import { compareVersions } from '../../lib/versions.js';
import { CERT_MANAGER } from '../../releases/labels.js';
import { upgradesFrom } from '../../releases/policy.js';
import { Releases } from '../../releases/releases.js';
import type { Estate, EstateCertManager, EstateProvider, Release } from '../../run/estate.js';
import type { PlanContext } from '../../run/operation.js';
import { faultText } from '../../run/reporting.js';
import { defaultCertManagerVersion } from './cert-manager/default-version.js';
import { findCertManager } from './cert-manager/installed.js';
import type { LiveObjects } from './install/live.js';
import { crdsOfRelease, sourceOf } from './install/settings/render.js';
import { coreOf, findProvider, type InstalledProvider, readInventory } from './inventory.js';
import { askRepository } from './lookups.js';
import { contractOfRelease } from './plan/contracts.js';
import { servedBy } from './plan/reach.js';

/** These come from Cluster API's own repository, and are tested only with the core release of the same minor. */
const RELEASED_WITH_CORE = ['kubeadm', 'docker', 'in-memory'];

export async function readProviders(context: PlanContext, input: ReadEstateInput): Promise<Partial<Estate>> {
  const { live, inventory } = await readInventory(context.kube);
  if (inventory.length === 0) return {};
  const core = coreOf(inventory);
  const { config } = await Releases.of(context.session, { signal: context.signal });
  const goals = new Map(Object.entries(input.providers ?? {}).map(([key, to]) => [findProvider(inventory, key), to]));
  context.progress('Listing releases');
  const [certManager, providers] = await Promise.all([
    readCertManager(context, live, config.certManager.externallyProvisioned),
    concurrently(inventory, (provider) => readProvider(context, provider, goals.get(provider), goals.get(core))),
  ]);
  const contracts = providers.flatMap(({ name, followsCore, contract }) =>
    name === core.label || followsCore ? [] : (contract ?? []),
  );
  const asCore = async <Each extends Release>(release: Each): Promise<Each> => ({
    ...release,
    // Its CRDs are read only where a provider has another contract, and so depends on what they serve.
    ...(contracts.some((each) => each !== release.contract) && (await servedIn(context, core, release.version))),
    certManager: config.certManager.version ?? defaultCertManagerVersion(release.version),
  });
  const [first, ...others] = providers as [EstateProvider];
  const releases = await concurrently(first.releases, asCore, 2);
  return { certManager, providers: [{ ...(await asCore(first)), releases }, ...others] };
}

/** Where the manifest cannot be read, the tables decide. */
function servedIn(context: PlanContext, core: InstalledProvider, version: string) {
  return askRepository(context, core, ['served', version], async (releases) => ({
    served: servedBy(await crdsOfRelease(sourceOf(releases, core), version)),
  })).catch(() => context.signal.throwIfAborted());
}

async function readProvider(
  context: PlanContext,
  provider: InstalledProvider,
  goal?: string,
  coreGoal?: string,
): Promise<EstateProvider> {
  const { label: name, version } = provider;
  const followsCore = RELEASED_WITH_CORE.includes(provider.name) || undefined;
  const inStepWith = followsCore && coreGoal;
  const found = await askRepository(context, provider, ['route', version, goal, inStepWith], async (releases) => {
    const minors = candidatesOf(version, await releases.versions(provider), goal, inStepWith);
    const [contract, newest] = await Promise.all([
      contractOfRelease(releases, provider, version),
      concurrently(minors, (patches) => newestReleased(releases, provider, patches), 4),
    ]);
    return { contract, releases: newest.flat() };
  }).catch(unlisted(context));
  return { name, version, followsCore, goal, ...found };
}

/** The patches of each minor, newest first. One that follows the core takes the release named for that, if it has it. */
export function candidatesOf(version: string, listed: string[], own?: string, ofCore?: string): string[][] {
  const goal = own ?? listed.find((each) => each === ofCore);
  // Only the goal can name a prerelease.
  const named = goal && listed.includes(goal) && compareVersions(goal, version) > 0 ? [goal] : [];
  const below = upgradesFrom(version, listed).filter((each) => !goal || compareVersions(each, goal) < 0);
  return [...grouped([...named, ...below], (each) => minorOf(each)).values()].reverse();
}

/** A tag may be there before its release's files are. */
async function newestReleased(releases: Releases, provider: InstalledProvider, patches: string[]): Promise<Release[]> {
  for (const version of patches) {
    const contract = await contractOfRelease(releases, provider, version);
    if (contract) return [{ version, contract }];
  }
  return [];
}

async function readCertManager(context: PlanContext, live: LiveObjects, isExternal: boolean | undefined) {
  const found = await findCertManager(context.kube, live);
  const mayChange = !isExternal && context.session.settings.certManager !== 'external';
  if (found.managedBy === 'absent') return mayChange ? { managed: false, isMissing: true, releases: [] } : undefined;
  const isOurs = found.managedBy === 'pawl' && mayChange;
  const version = isOurs ? found.version : found.running;
  if (!isOurs || !version) return { version, managed: false, releases: [] };
  const listed = await askRepository(context, CERT_MANAGER, ['route', version], async (releases) => ({
    releases: upgradesFrom(version, await releases.versions(CERT_MANAGER)).reverse(),
  })).catch(unlisted(context));
  return { version, managed: true, ...listed } satisfies EstateCertManager;
}

/** A repository that is out of reach matters only if its provider has to move. */
function unlisted({ signal }: PlanContext) {
  return (error: unknown) => {
    signal.throwIfAborted();
    return { releases: [], fault: faultText(error) };
  };
}
