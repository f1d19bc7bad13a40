import { type Cause, cause } from '../api/errors.js';
import { say, type Text } from '../api/reasons.js';
import { advice, command, type Remedy } from '../api/remedies.js';
import { hasLabels } from '../api/selector.js';
import { didYouMean } from '../api/suggest.js';
import type { ClusterEntry } from '../config/clusters.js';
import { kindOf } from '../upgrades/index.js';
import type { FleetUpgrade, WaveInput } from './input.js';
import { type Address, type Assigned, type FoundWorkload, keyOfMember, type WorkloadSelector } from './state.js';

/** A wave with its name, and with the upgrade that its clusters get. */
export type AskedWave = WaveInput & { name: string; upgrade: FleetUpgrade };

/** Hands each cluster to the first wave that asks for it, and notes every fault. */
export class WaveAssigner {
  readonly causes: Cause[] = [];
  /** What the waves with `workloadLabels` look for, and in which management clusters. */
  readonly selectors: WorkloadSelector[] = [];
  readonly searched = new Set<ClusterEntry>();
  private readonly entries: Map<string, ClusterEntry>;
  private readonly waveOf = new Map<string, string>();

  /** Without `found`, a wave with `workloadLabels` is only checked. */
  constructor(
    known: ClusterEntry[],
    private readonly found: FoundWorkload[] | undefined,
  ) {
    this.entries = new Map(known.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map((entry) => [entry.name, entry]));
  }

  /** Every cluster is free again. */
  beginStage(): void {
    this.waveOf.clear();
  }

  complain(code: string, text: Text, remedy: Remedy): void {
    this.causes.push(cause(code, text, remedy));
  }

  takeNamed(wave: AskedWave): Assigned[] {
    return (wave.clusters ?? []).flatMap((member) => {
      const asked = typeof member === 'string' ? { cluster: member } : member;
      const isOnlySearched = typeof member === 'string' && wave.workloadLabels;
      const address = this.isKnown(asked.cluster, wave) && !isOnlySearched && this.addressOf(asked, wave);
      if (!address) return [];
      const key = keyOfMember(address);
      const earlier = this.waveOf.get(key);
      const message = say`"${{ cluster: key }}" is named in wave "${{ earlierWave: earlier }}", and again in "${{ wave: wave.name }}".`;
      if (earlier) this.complain('waves/named-twice', message, 'Name it once.');
      this.waveOf.set(key, wave.name);
      return [address];
    });
  }

  takeLabelled(wave: AskedWave): Assigned[] {
    const { name, labels, workloadLabels, except = [], limit } = wave;
    if (!labels && !workloadLabels) return [];
    const matching = workloadLabels ? this.workloadsOf(wave, workloadLabels) : this.clustersOf(wave);
    const wanted = matching.filter((each) => !except.includes(each.cluster) && !except.includes(keyOfMember(each)));
    const free = wanted.filter((address) => !this.waveOf.has(keyOfMember(address))).slice(0, limit);
    for (const address of free) this.waveOf.set(keyOfMember(address), name);
    if (wanted.length > 0 && ![...this.waveOf.values()].includes(name)) {
      // An empty canary wave would let the next one go first, untried.
      const message = say`Wave "${{ wave: name }}" is empty: other waves have all its clusters.`;
      this.complain('waves/empty', message, 'Remove it, or narrow the others.');
    } else if (matching.length > 0 && wanted.length === 0) this.complainOfExcept(wave);
    return free;
  }

  private clustersOf(wave: AskedWave): Assigned[] {
    for (const cluster of wave.except ?? []) this.isKnown(cluster, wave);
    return this.labelled(wave).flatMap(({ name }) => this.addressOf({ cluster: name }, wave) ?? []);
  }

  private workloadsOf(wave: AskedWave, labels: Record<string, string>): Assigned[] {
    const { type, namespace, name } = wave.upgrade as FleetUpgrade & Partial<Address>;
    if (!kindOf(type)?.perWorkloadCluster) {
      const remedy = 'Use "labels", or give the wave an "upgrade" of its own.';
      const message = say`Wave "${{ wave: wave.name }}" selects workload clusters, which ${{ type }} does not take.`;
      this.complain('waves/not-for-workloads', message, remedy);
      return [];
    }
    const index = this.selectors.push({ wave: wave.name, type, labels, namespace, name }) - 1;
    const managers = this.managementClustersOf(wave);
    for (const entry of managers.values()) this.searched.add(entry);
    this.checkExceptions(wave);
    const matching = (this.found ?? [])
      .filter(([cluster, , , ...selectors]) => managers.has(cluster) && selectors.includes(index))
      .map(([cluster, namespace, name]): Assigned => {
        return { cluster, namespace, name, taskQueue: managers.get(cluster)?.taskQueue, selected: true };
      });
    if (this.found && matching.length === 0) {
      const where = `${namespace ? ` in the namespace ${namespace}` : ''}${name ? ` with the name ${name}` : ''}`;
      const message = say`No workload cluster${where} has the labels ${{ labels: textOf(labels) }} of wave "${{ wave: wave.name }}".`;
      this.complain(
        'waves/no-workload-matches',
        message,
        advice`Correct the labels, here or on the Clusters: ${command`kubectl get clusters -A --show-labels`}`,
      );
    }
    return matching.sort((a, b) => (keyOfMember(a) < keyOfMember(b) ? -1 : 1));
  }

  /** The management clusters in which a wave looks for workload clusters. */
  private managementClustersOf(wave: AskedWave): Map<string, ClusterEntry> {
    const named = (wave.clusters ?? []).filter((member) => typeof member === 'string');
    const labelled = wave.labels || named.length === 0 ? this.labelled(wave) : [];
    const all = [...named.flatMap((name) => this.entries.get(name) ?? []), ...labelled];
    const managers = all.filter(({ name }) => !wave.except?.includes(name));
    if (all.length > 0 && managers.length === 0) this.complainOfExcept(wave);
    return new Map(managers.map((entry) => [entry.name, entry]));
  }

  /** A misspelt exception would upgrade the very cluster that was to be spared. */
  private checkExceptions(wave: AskedWave): void {
    const keys = this.found?.map(([cluster, namespace, name]) => keyOfMember({ cluster, namespace, name }));
    for (const key of wave.except ?? []) {
      // A context's name may have slashes of its own.
      const cluster = this.entries.has(key) ? key : key.replace(/\/[^/]+\/[^/]+$/, '');
      if (!this.isKnown(cluster, wave) || cluster === key || !keys || keys.includes(key)) continue;
      const message = say`No wave's labels match a workload cluster "${{ cluster: key }}", which "except" of wave "${{ wave: wave.name }}" names.`;
      this.complain('waves/unknown-exception', message, didYouMean(key, keys) ?? 'Take it out of "except".');
    }
  }

  private labelled({ name, labels = {} }: AskedWave): ClusterEntry[] {
    const matching = [...this.entries.values()].filter((entry) => hasLabels(entry.labels, labels));
    if (matching.length === 0) {
      const remedy = "Correct the labels, here or in the worker's configuration.";
      const message = say`No cluster has the labels ${{ labels: textOf(labels) }} of wave "${{ wave: name }}".`;
      this.complain('waves/no-cluster-matches', message, remedy);
    }
    return matching;
  }

  private complainOfExcept({ name }: AskedWave): void {
    const message = say`"except" leaves out every cluster that the labels of wave "${{ wave: name }}" match.`;
    this.complain('waves/all-excepted', message, 'Shorten it.');
  }

  private isKnown(cluster: string, wave: AskedWave): boolean {
    if (this.entries.has(cluster)) return true;
    const remedy = didYouMean(cluster, [...this.entries.keys()]) ?? "Add it to the worker's configuration.";
    const message = say`The worker knows no cluster "${{ cluster }}", which wave "${{ wave: wave.name }}" names.`;
    this.complain('waves/unknown-cluster', message, remedy);
    return false;
  }

  private addressOf(asked: Address, { name: wave, upgrade }: AskedWave): Address | undefined {
    const { cluster, namespace = upgrade.namespace as string, name = upgrade.name as string } = asked;
    const { taskQueue } = this.entries.get(cluster) ?? {};
    const needsName = kindOf(upgrade.type)?.perWorkloadCluster;
    if (needsName ? namespace && name : !name) return { cluster, namespace, name, taskQueue };
    if (needsName) {
      const remedy =
        'Select them with "workloadLabels", write each as {cluster, namespace, name}, or give namespace and name in "upgrade".';
      const message = say`Wave "${{ wave }}" does not say which workload cluster of "${{ cluster }}" to upgrade.`;
      this.complain('waves/no-workload-named', message, remedy);
    } else {
      const remedy = "Give only the worker's name for the cluster.";
      const message = say`Wave "${{ wave }}" names a workload cluster, which ${{ type: upgrade.type }} does not take.`;
      this.complain('waves/workload-named', message, remedy);
    }
    return undefined;
  }
}

function textOf(labels: Record<string, string>): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return pairs.join(',') || '{}';
}
