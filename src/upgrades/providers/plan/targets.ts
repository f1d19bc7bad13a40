import { type Cause, cause, Refusal, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, command } from '../../../api/remedies.js';
import { didYouMean } from '../../../api/suggest.js';
import { compareVersions } from '../../../lib/versions.js';
import type { Releases } from '../../../releases/releases.js';
import type { Tables } from '../../../releases/support.js';
import type { ContractPlan, UpgradeProvidersInput } from '../input.js';
import { findProvider, type InstalledProvider } from '../inventory.js';
import { latestOf } from './contracts.js';
import { plansFor } from './reach.js';

export interface Target {
  provider: InstalledProvider;
  version: string;
  /** Its version was asked for or moves. Otherwise it is only checked, and a source that fails is no error. */
  needed: boolean;
  /** A superseded run was changing it, so it is verified even where nothing differs. */
  inherited?: boolean;
}

type Request = Pick<UpgradeProvidersInput, 'contract' | 'providers' | 'policy'>;

/** The providers that a request covers, in provider order, and the version at which each is to end. */
export async function targetsOf(
  tables: Tables,
  releases: Releases,
  inventory: InstalledProvider[],
  request: Request,
): Promise<Target[]> {
  if (request.contract === undefined) return namedTargets(inventory, request.providers ?? {});
  const plan = choosePlan((await plansFor(tables, releases, inventory, request.policy)).contracts, request.contract);
  return inventory.map((provider) => {
    const next = plan.providers.find(({ name }) => name === provider.label)?.next;
    return { provider, version: next ?? provider.version, needed: next !== undefined };
  });
}

export function choosePlan(plans: ContractPlan[], contract: string): ContractPlan {
  const aliases: Record<string, ContractPlan | undefined> = { current: plans[0], latest: latestOf(plans) };
  const plan = aliases[contract] ?? plans.find((each) => each.contract === contract);
  if (plan?.obstacle) {
    const text = { message: plan.obstacle, facts: { contract: plan.contract } };
    throw refusal('contract/provider-behind', text, 'Wait for such a release, or remove that provider.');
  }
  if (plan) return plan;
  const known = plans.map((each) => each.contract).join(', ');
  const text = say`The core provider has no release for the contract ${{ contract }} at or above its installed version.`;
  throw refusal('contract/no-release', text, known ? `It can reach: ${known}.` : 'Check its repository.');
}

function namedTargets(inventory: InstalledProvider[], named: Record<string, string>): Target[] {
  const causes: Cause[] = [];
  const versions = new Map<InstalledProvider, string>();
  for (const [key, version] of Object.entries(named)) {
    const provider = findProvider(inventory, key);
    if (!provider) causes.push(notInstalled(key, inventory));
    else if (compareVersions(version, provider.version) < 0) causes.push(downgrade(provider, version));
    else if ((versions.get(provider) ?? version) !== version) causes.push(namedTwice(provider));
    else versions.set(provider, version);
  }
  if (causes.length > 0) throw new Refusal(causes);
  return inventory.flatMap((provider) => {
    const version = versions.get(provider);
    return version ? [{ provider, version, needed: true }] : [];
  });
}

function notInstalled(key: string, inventory: InstalledProvider[]): Cause {
  const names = inventory.map(({ label, namespace }) => (key.includes('/') ? `${namespace}/${label}` : label));
  const hint = didYouMean(key, names) ?? `Installed are: ${names.join(', ')}.`;
  const text = say`The provider ${{ provider: key }} is not installed in this management cluster.`;
  return cause('provider/not-installed', text, hint);
}

function downgrade({ label, version: installed }: InstalledProvider, version: string): Cause {
  const text = say`${{ provider: label }} is at ${{ installed }}, and ${{ version }} would be a downgrade.`;
  const remedy = advice`Name ${installed} or a later version. To undo an upgrade of pawl's, find it with \`${command`pawl list`}\`, and run \`${command`pawl rollback RUN`}\`.`;
  return cause('downgrade/provider', text, remedy);
}

function namedTwice({ label }: InstalledProvider): Cause {
  const text = say`${{ provider: label }} is named twice, with different versions.`;
  return cause('input/provider-twice', text, 'Name it once.');
}
