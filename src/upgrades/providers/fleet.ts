import { Refusal } from '../../api/errors.js';
import type { Plan } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { getCrd, storageVersionOf } from '../../kube/crds.js';
import { nameOf } from '../../kube/objects.js';
import { rolloutFaults } from '../../kube/readiness.js';
import { isDeployment, replicasOf } from '../../kube/workloads.js';
import { CERT_MANAGER } from '../../releases/labels.js';
import { FleetVersions, type Reach } from '../fleet-versions.js';
import type { NarrowContext, Narrowed, SplitRequest } from '../kind.js';
import { findCertManager } from './cert-manager/installed.js';
import { checkProviderHealth } from './checks/platform.js';
import type { ProvidersDetails, UpgradeProvidersInput } from './input.js';
import { belongsTo } from './install/installation.js';
import { coreOf, findProvider, readInventory } from './inventory.js';

type Request = Omit<UpgradeProvidersInput, 'cluster'>;
type Context = NarrowContext<Request>;
type OwnPlan = Plan<ProvidersDetails> | Refusal;

type Installed = Awaited<ReturnType<typeof readInstalled>>;

export async function narrowProviders(context: Context, asked: Request): Promise<Narrowed<Request>> {
  const installed = await readInstalled(context.kube);
  const core = coreOf(installed.inventory);
  const versions = new FleetVersions(context.settled);
  const named = asked.contract === undefined ? takeNamed(versions, installed, asked.providers ?? {}) : undefined;
  const about = { installed: installed.text, resolved: versions.resolved, notes: versions.notes, lacks: named?.lacks };
  // A request must name a provider, also where only cert-manager moves.
  const orCore = (providers: Record<string, string>) =>
    Object.keys(providers).length > 0 ? providers : { [core.label]: core.version };
  if (named && Object.keys(named.providers).length === 0) {
    const hasAny = named.lacks.length < Object.keys(asked.providers ?? {}).length;
    if (!hasAny || !asked.certManagerVersion) return about;
  }

  const own = await ownPlan(context, named ? { ...asked, providers: orCore(named.providers) } : asked);
  if (own instanceof Refusal && (await isPastContract(context.kube, own, asked))) {
    versions.notes.push(`${core.label} ${core.version} is past the contract ${asked.contract}, and stays.`);
    return about;
  }
  const chosen = named?.providers ?? chooseProviders(versions, installed, asked, own);
  const certManagerVersion = chooseCertManager(versions, installed, asked, own);
  const { contract: _contract, policy: _policy, ...rest } = asked;
  const request = { ...rest, providers: orCore(chosen), certManagerVersion };
  const isOwn =
    !(own instanceof Refusal) &&
    own.details.certManager.version === certManagerVersion &&
    installed.inventory.every(
      ({ label, version }) => named || (own.details.targets[label] ?? version) === (chosen[label] ?? version),
    );
  const plan = isOwn ? own : await context.plan<ProvidersDetails>(request);
  return { ...about, upgradedTo: installed.after(plan), exact: { request, plan } };
}

export async function narrowCertManager(context: Context, asked: Request): Promise<Narrowed<Request>> {
  const installed = await readInstalled(context.kube);
  const versions = new FleetVersions(context.settled);
  const own = await ownPlan(context, asked);
  const request = { ...asked, certManagerVersion: chooseCertManager(versions, installed, asked, own) };
  const isOwn = !(own instanceof Refusal) && own.details.certManager.version === request.certManagerVersion;
  const { resolved, notes } = versions;
  const plan = isOwn ? own : await context.plan<ProvidersDetails>(request);
  return { installed: installed.text, upgradedTo: installed.after(plan), resolved, notes, exact: { request, plan } };
}

/** Each cluster goes back to its own snapshot, so there is no version to fix. */
export async function narrowRollback(context: Context, request: Request): Promise<Narrowed<Request>> {
  const [{ text, after }, plan] = await Promise.all([
    readInstalled(context.kube),
    context.plan<ProvidersDetails>(request),
  ]);
  return { installed: text, upgradedTo: after(plan), exact: { request, plan } };
}

/** What the cluster would do by itself. A broken release that is newer than the fleet's need not stop it. */
function ownPlan(context: Context, request: Request): Promise<OwnPlan> {
  return context.plan<ProvidersDetails>(request).catch((error: unknown) => {
    if (error instanceof Refusal) return error;
    throw error;
  });
}

/** The core provider stores Clusters in the API version of its contract. */
async function isPastContract(kube: KubeClient, { causes }: Refusal, { contract = '' }: Request): Promise<boolean> {
  if (causes[0]?.code !== 'contract/no-release' || !/^v1(alpha|beta)\d$/.test(contract)) return false;
  const crd = await getCrd(kube, 'clusters.cluster.x-k8s.io');
  const stored = crd && storageVersionOf(crd);
  return stored === 'v1' || (stored ?? '') > contract;
}

function takeNamed(versions: FleetVersions, { inventory }: Installed, named: Record<string, string>) {
  const providers: Record<string, string> = {};
  const lacks: string[] = [];
  for (const [key, version] of Object.entries(named)) {
    const provider = findProvider(inventory, key);
    if (!provider) lacks.push(key);
    else if (versions.take({ name: provider.label, installed: provider.version }, version) === version) {
      providers[key] = version;
    }
  }
  if (lacks.length > 0) versions.notes.push(`It has no ${lacks.join(' or ')}.`);
  return { providers, lacks };
}

/** The providers that move or need repair. */
function chooseProviders(versions: FleetVersions, { inventory }: Installed, asked: Request, own: OwnPlan) {
  const details = own instanceof Refusal ? undefined : own.details;
  const repairs = details?.hops.flatMap((hop) => hop.providers).filter(({ from, to }) => from === to) ?? [];
  const entries = inventory.flatMap(({ label: name, version: installed }) => {
    const component = { name, installed, own: details && (details.targets[name] ?? installed) };
    const version = versions.choose(component, reachOf(asked, asked.policy?.upTo));
    if (version === undefined) throw own;
    return version !== installed || repairs.some((each) => each.name === name) ? [[name, version] as const] : [];
  });
  return Object.fromEntries(entries);
}

function chooseCertManager(
  versions: FleetVersions,
  { certManager: installed }: Installed,
  asked: Request,
  own: OwnPlan,
): string | undefined {
  const planned = own instanceof Refusal ? undefined : own.details.certManager;
  if (asked.skipCertManager || (planned && planned.managedBy !== 'pawl')) return undefined;
  const component = { name: CERT_MANAGER, installed, own: planned?.version };
  if (asked.certManagerVersion) return versions.take(component, asked.certManagerVersion);
  const level = asked.policy?.certManager ?? asked.policy?.upTo;
  const version = level === 'none' ? (component.own ?? installed) : versions.choose(component, reachOf(asked, level));
  if (version === undefined && installed !== undefined) throw own;
  return version;
}

function reachOf({ contract }: Request, upTo: 'patch' | 'minor' | undefined): Reach {
  if (upTo === 'patch') return 'patch';
  return upTo === 'minor' || contract === 'current' ? 'own' : 'any';
}

/** `certManager` is its version, where pawl manages it. */
async function readInstalled(kube: KubeClient) {
  const { live, inventory } = await readInventory(kube);
  const found = await findCertManager(kube, live);
  const certManager = found.managedBy === 'pawl' ? found.version : undefined;
  const textOf = (details?: ProvidersDetails) => {
    const parts = inventory.map(({ label, version }) => `${label} ${details?.targets[label] ?? version}`);
    return [...parts, `${CERT_MANAGER} ${details?.certManager.version ?? certManager ?? found.managedBy}`].join(', ');
  };
  return { inventory, certManager, text: textOf(), after: ({ details }: Plan<ProvidersDetails>) => textOf(details) };
}

export function splitVersions({ contract, policy, providers, certManagerVersion, ...rest }: Request): SplitRequest {
  const named = Object.entries({ ...providers, [CERT_MANAGER]: certManagerVersion });
  const versions = named.flatMap(([name, version]) => (version ? { name, version } : []));
  return { versions, floating: Boolean(contract || policy), rest };
}

export async function faultsOf(kube: KubeClient): Promise<string[]> {
  const { live, inventory } = await readInventory(kube);
  const providers = checkProviderHealth(inventory, live.all);
  const certManager = live.all.filter(isDeployment).filter((each) => belongsTo(each, CERT_MANAGER));
  return [
    ...providers.filter(({ level }) => level !== 'pass').map(({ message }) => message),
    ...certManager.flatMap((each) =>
      replicasOf(each) === 0 ? `${nameOf(each)} is scaled to zero.` : rolloutFaults(each),
    ),
  ];
}
