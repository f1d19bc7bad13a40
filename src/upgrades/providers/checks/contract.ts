import type { Check } from '../../../api/run.js';
import { concurrently } from '../../../kube/concurrently.js';
import type { Releases } from '../../../releases/releases.js';
import { failure, orPass } from '../../checks.js';
import { coreOf, type InstalledProvider } from '../inventory.js';
import { contractOfRelease, isCompatible } from '../plan/contracts.js';

/** Whether every provider, moved or not, works with the core provider as the run leaves it. */
export async function checkContracts(
  releases: Releases,
  inventory: InstalledProvider[],
  targets: Record<string, string>,
  liveContract: string | undefined,
): Promise<Check[]> {
  const name = 'contract';
  const core = coreOf(inventory);
  const versionOf = ({ label, version }: InstalledProvider) => targets[label] ?? version;
  const moves = (provider: InstalledProvider) => versionOf(provider) !== provider.version;
  const contractOf = (provider: InstalledProvider) =>
    // A release that stays is not needed for the upgrade, so its repository may be out of reach.
    contractOfRelease(releases, provider, versionOf(provider)).catch((error: unknown) =>
      moves(provider) ? Promise.reject(error) : undefined,
    );
  const unknown = (provider: InstalledProvider): Check => ({
    name,
    level: moves(provider) ? 'fail' : 'warn',
    message: `The contract of ${provider.label} ${versionOf(provider)} is unknown: no metadata.yaml with its series was found.`,
    remedy: 'Add the file to the repository or to the overrides folder.',
  });

  const contract = (moves(core) ? undefined : liveContract) ?? (await contractOf(core));
  if (!contract) return [unknown(core)];
  const others = inventory.filter((provider) => provider !== core && (moves(provider) || contract !== liveContract));
  const findings = await concurrently(others, async (provider): Promise<Check[]> => {
    const own = await contractOf(provider);
    if (!own) return [unknown(provider)];
    if (isCompatible(contract, own)) return [];
    const message = `${provider.label} ${versionOf(provider)} follows the contract ${own}, which ${core.label} ${versionOf(core)} (${contract}) does not serve.`;
    return [failure(name, message, 'Upgrade both together; `pawl upgrade plan` shows versions that fit.')];
  });
  return orPass(name, findings.flat(), `Every provider works with the contract ${contract}.`);
}
