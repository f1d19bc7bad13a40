import { durationMs } from '../api/duration.js';
import { type Cause, Refusal } from '../api/errors.js';
import { didYouMean } from '../api/suggest.js';
import type { MaintenanceWindow } from '../api/window.js';
import type { ClusterEntry } from '../config/clusters.js';
import { kindOf } from '../upgrades/index.js';
import { MOST_MEMBERS, type UpgradeFleetInput, type WaveInput } from './input.js';
import { type Address, keyOfMember, type ResolvedFleet } from './state.js';

const DEFAULT_TIMEOUTS = { approval: '7d', worker: '5m' };
/** The names are carried through every continue-as-new. */
const MOST_NAME_CHARACTERS = 150_000;
const MOST_CAUSES = 50;

type Complain = (message: string, remedy: string) => void;

/** Says which clusters each wave has, or refuses with every fault. A cluster is in one wave at most. */
export function resolveWaves(input: UpgradeFleetInput, known: ClusterEntry[]): ResolvedFleet {
  const causes: Cause[] = [];
  const complain: Complain = (message, remedy) => void causes.push({ check: 'waves', message, remedy });
  const asked = input.waves.map((wave, index) => ({
    name: `wave-${index + 1}`,
    ...(Array.isArray(wave) ? { clusters: wave } : wave),
  })) as (WaveInput & { name: string })[];
  const assigner = new WaveAssigner(input, known, complain);

  // Names go first, so that a label never pulls a cluster ahead of the wave that names it.
  const named = asked.map((wave) => (wave.clusters ?? []).flatMap((member) => assigner.takeNamed(member, wave.name)));
  const waves = asked.map((wave, index) => {
    if (asked.findIndex(({ name }) => name === wave.name) < index) {
      complain(`Two waves have the name "${wave.name}".`, 'Rename one.');
    }
    return {
      name: wave.name,
      canary: wave.canary ?? (index === 0 && asked.length > 1),
      concurrency: wave.concurrency ?? input.concurrency ?? 1,
      soakMs: durationMs(wave.soak ?? input.soak ?? '0'),
      requireApproval: wave.requireApproval ?? input.requireApproval ?? false,
      members: [...(named[index] ?? []), ...assigner.takeLabelled(wave)],
    };
  });

  const keys = waves.flatMap((wave) => wave.members.map(keyOfMember));
  if (keys.length > MOST_MEMBERS || keys.join('').length > MOST_NAME_CHARACTERS) {
    const limits = `${MOST_MEMBERS} clusters, with ${MOST_NAME_CHARACTERS} characters in their names`;
    complain(`The fleet has ${keys.length} clusters, and one run takes at most ${limits}.`, 'Split it.');
  }
  if (causes.length > 0) throw new Refusal(causes.slice(0, MOST_CAUSES));

  const { upgrade, failureBudget = 0, planOnly = false, requestedBy, reason } = input;
  const { approval, worker } = { ...DEFAULT_TIMEOUTS, ...input.timeouts };
  const settings = {
    upgrade,
    window: upgrade.window as MaintenanceWindow | undefined,
    failureBudget:
      typeof failureBudget === 'number'
        ? failureBudget
        : Math.floor((Number.parseInt(failureBudget, 10) * keys.length) / 100),
    planOnly,
    requestedBy,
    reason,
    approvalMs: durationMs(approval),
    workerMs: durationMs(worker),
  };
  return { settings, waves };
}

/** Hands each cluster to the first wave that asks for it. */
class WaveAssigner {
  private readonly entries: Map<string, ClusterEntry>;
  private readonly waveOf = new Map<string, string>();

  constructor(
    private readonly input: UpgradeFleetInput,
    known: ClusterEntry[],
    private readonly complain: Complain,
  ) {
    this.entries = new Map(known.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map((entry) => [entry.name, entry]));
  }

  takeNamed(member: string | Address, wave: string): Address[] {
    const asked = typeof member === 'string' ? { cluster: member } : member;
    const address = this.isKnown(asked.cluster, wave) && this.addressOf(asked, wave);
    if (!address) return [];
    const key = keyOfMember(address);
    const earlier = this.waveOf.get(key);
    if (earlier) this.complain(`"${key}" is named in wave "${earlier}", and again in "${wave}".`, 'Name it once.');
    this.waveOf.set(key, wave);
    return [address];
  }

  takeLabelled({ name: wave, labels, except = [], limit }: WaveInput & { name: string }): Address[] {
    if (!labels) return [];
    for (const cluster of except) this.isKnown(cluster, wave);
    const wanted = Object.entries(labels);
    const matching = [...this.entries.values()].filter((entry) =>
      wanted.every(([key, value]) => entry.labels[key] === value),
    );
    if (matching.length === 0) {
      const selector = wanted.map(([key, value]) => `${key}=${value}`).join(',');
      const remedy = "Correct the labels, here or in the worker's configuration.";
      this.complain(`No cluster has the labels ${selector || '{}'} of wave "${wave}".`, remedy);
    }
    const addresses = matching
      .filter(({ name }) => !except.includes(name))
      .flatMap(({ name }) => this.addressOf({ cluster: name }, wave) ?? []);
    const free = addresses.filter((address) => !this.waveOf.has(keyOfMember(address))).slice(0, limit);
    for (const address of free) this.waveOf.set(keyOfMember(address), wave);
    if (addresses.length > 0 && ![...this.waveOf.values()].includes(wave)) {
      // An empty canary wave would let the next one go first, untried.
      this.complain(`Wave "${wave}" is empty: other waves have all its clusters.`, 'Remove it, or narrow the others.');
    } else if (matching.length > 0 && matching.every(({ name }) => except.includes(name))) {
      this.complain(`"except" leaves out every cluster that the labels of wave "${wave}" match.`, 'Shorten it.');
    }
    return free;
  }

  private isKnown(cluster: string, wave: string): boolean {
    if (this.entries.has(cluster)) return true;
    const remedy = didYouMean(cluster, [...this.entries.keys()]) ?? "Add it to the worker's configuration.";
    this.complain(`The worker knows no cluster "${cluster}", which wave "${wave}" names.`, remedy);
    return false;
  }

  private addressOf(asked: Address, wave: string): Address | undefined {
    const { upgrade } = this.input;
    const { cluster, namespace = upgrade.namespace as string, name = upgrade.name as string } = asked;
    const { taskQueue } = this.entries.get(cluster) ?? {};
    const needsName = kindOf(upgrade.type)?.perWorkloadCluster;
    if (needsName ? namespace && name : !name) return { cluster, namespace, name, taskQueue };
    if (needsName) {
      const remedy = 'Write it as {cluster, namespace, name}, or give namespace and name in "upgrade".';
      this.complain(`Wave "${wave}" does not say which workload cluster of "${cluster}" to upgrade.`, remedy);
    } else {
      const remedy = "Give only the worker's name for the cluster.";
      this.complain(`Wave "${wave}" names a workload cluster, which ${upgrade.type} does not take.`, remedy);
    }
    return undefined;
  }
}
