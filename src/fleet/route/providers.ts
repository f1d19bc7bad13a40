/** Which providers an upgrade of Cluster API takes with it, and whether they have reached the goal. Pure. */
import { type Cause, cause } from '../../api/errors.js';
import { type Reason, reason, say } from '../../api/reasons.js';
import type { Tables } from '../../config/shipped-tables.js';
import { minorOf, minorsBetween, sameMinor } from '../../lib/kubernetes-versions.js';
import { compareVersions } from '../../lib/versions.js';
import { isCompatible } from '../../releases/support.js';
import type { EstateProvider, Release } from '../../run/estate.js';

/** Each provider's release, in the order of the estate's providers. */
export type Installed = [core: Release, ...others: Release[]];

/** An installed provider is a release too. There must be a core provider. */
export function installedOf(providers: EstateProvider[]): Installed {
  return providers as Release[] as Installed;
}

export interface ProviderMove {
  name: string;
  from: Release;
  to: Release;
  /** Absent for the core provider, and for those that follow it. */
  why?: Reason;
}

const isBelow = (a: Release, b: { version: string }) => compareVersions(a.version, b.version) < 0;

/** Ascending, as Kubernetes orders API versions. */
export function compareContracts(a: string, b: string): number {
  const key = (contract: string) => contract.replace(/^(v\d+)$/, '$1ga');
  return key(a).localeCompare(key(b), 'en', { numeric: true });
}

/** Turns a goal for the contract into one for each provider: its first release that has it, if there is any. */
export function withContractGoal(providers: EstateProvider[], wanted: string | undefined) {
  const [core] = providers;
  const contract = wanted === 'latest' ? (core?.releases.at(-1) ?? core)?.contract : wanted;
  if (!contract) return { providers, contract, lacking: [], unseen: wanted && core ? [core] : [] };
  const has = (release: Release) => compareContracts(release.contract ?? '', contract) >= 0;
  // Those that follow the core provider go with it, unless it is there already.
  const behind = providers.filter((each) => !has(each) && (!each.followsCore || (core && has(core))));
  return {
    contract,
    unseen: behind.filter(({ fault }) => fault),
    lacking: behind.filter(({ releases }) => !releases.some(has)),
    providers: providers.map((each) =>
      behind.includes(each) ? { ...each, goal: each.goal ?? each.releases.find(has)?.version } : each,
    ),
  };
}

/** The lowest of Cluster API's own providers, which is the one that limits Kubernetes. */
export function clusterApiOf(providers: EstateProvider[], installed: Installed): string {
  const own = installed.filter((_, index) => index === 0 || providers[index]?.name.endsWith('-kubeadm'));
  return own.reduce((lowest, each) => (minorsBetween(each.version, lowest.version) > 0 ? each : lowest)).version;
}

/** The providers that are still below what the goal names. */
export function belowGoal(providers: EstateProvider[], installed: Installed): EstateProvider[] {
  return providers.filter(({ goal }, index) => goal && isBelow(installed[index] as Release, { version: goal }));
}

/** What one upgrade to the core release `core` moves, or why there can be none. */
export function moveProviders(tables: Tables, providers: EstateProvider[], installed: Installed, core: Release) {
  const [moves, faults]: [ProviderMove[], Cause[]] = [[], []];
  const next = providers.map((provider, index) => {
    const from = installed[index] as Release;
    const choice =
      index === 0
        ? { to: core }
        : provider.followsCore
          ? follow(provider, from, core, core !== installed[0])
          : keepWorking(tables, provider, from, core);
    if ('fault' in choice) faults.push(choice.fault);
    else if (choice.to !== from) moves.push({ name: provider.name, from, ...choice });
    return 'to' in choice ? choice.to : from;
  });
  return { installed: next as Installed, moves, faults };
}

type Choice = { to: Release; why?: Reason } | { fault: Cause };

function follow(provider: EstateProvider, from: Release, core: Release, coreMoves: boolean): Choice {
  const { name, goal, releases } = provider;
  const named = releases.find(({ version }) => version === goal && minorsBetween(version, core.version) >= 0);
  const behind = minorsBetween(from.version, core.version);
  const own = releases.find(({ version }) => sameMinor(version, core.version));
  if (behind < 0 || (behind === 0 && !coreMoves && !named)) return { to: from };
  const to = behind > 0 ? own : (named ?? own ?? from);
  if (to) return { to: isBelow(from, to) ? to : from };
  const text = say`${{ provider: name }} has no release of ${{ minor: minorOf(core.version) }}, to go with Cluster API ${{ clusterApi: core.version }}.`;
  return { fault: cause('route/no-release', text, remedyFor(provider)) };
}

function keepWorking(tables: Tables, provider: EstateProvider, from: Release, core: Release): Choice {
  const { name, goal, releases } = provider;
  const { contract: coreContract } = core;
  // A contract that is not known shows in the stage's own plan.
  const fits = ({ contract }: Release) =>
    !contract || !coreContract || isCompatible(tables, { ...core, contract: coreContract }, contract);
  const later = releases.filter((each) => isBelow(from, each) && fits(each));
  const named = later.find(({ version }) => version === goal);
  if (named) return { to: named, why: askedFor(name, named) };
  if (fits(from)) return { to: from };
  const unserved = say`${{ provider: name }} ${{ version: from.version }} follows the contract ${{ contract: from.contract }}, which Cluster API ${{ clusterApi: core.version }} does not serve`;
  if (later[0]) return { to: later[0], why: reason('route/contract', say`${unserved}.`) };
  const text = say`${unserved}, and it has no release that fits.`;
  return { fault: cause('route/no-fitting-release', text, remedyFor(provider, ', or remove that provider')) };
}

export function askedFor(provider: string, { version }: { version: string }): Reason {
  return reason('route/goal', say`The goal needs ${{ provider }} ${{ version }}.`);
}

export function remedyFor({ fault, goal }: { fault?: string; goal?: string }, otherwise = ''): string {
  if (fault) return `Its releases could not be listed. ${fault}`;
  return `Add such a release to its repository${goal ? `, or name another version than ${goal}` : otherwise}.`;
}
