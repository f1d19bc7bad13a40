/** Workload clusters in the lab: real objects on the real API server, with stand-ins for the controllers that roll them. */
import { readFileSync } from 'node:fs';
import { dig, type KubeObject } from '../../src/kube/objects.js';
import { NAMESPACE, SECRET } from '../../src/kube/types.js';
import { sameMinor } from '../../src/lib/kubernetes-versions.js';
import type { Lab } from '../lab.js';
import type { Reconciler } from '../reconciler.js';
import { waitFor } from '../wait.js';
import type { Informer } from '../watch.js';
import { CHAINED_CLASS, downgradePolicy, workloadCrds } from './crds.js';
import { AKS, type Distribution, EKS, HOSTED, K0S } from './distributions.js';
import { CORE, type Contract, Flavour, type Provider, textOf } from './flavour.js';
import { machinesOf, Rollout } from './machines.js';
import {
  BOOTSTRAP_TEMPLATE,
  controlPlaneSpec,
  deploymentSpec,
  EXTERNAL_ETCD,
  IMAGE_VARIABLE,
  poolSpec,
} from './objects.js';
import { Pools } from './pools.js';
import { type Faults, isPaused, NO_FAULTS, Site } from './site.js';
import { createClass, reconcileTopology } from './topology.js';

export interface WorkloadOptions {
  namespace: string;
  /** Default: `web`. Its templates have this name too, and its control plane `NAME-control-plane`. */
  name?: string;
  /** Default: Docker. AWS needs the real CRDs. */
  provider?: Provider;
  /** Default: v1.31.0. */
  version?: string;
  /** Default: `node:VERSION`. False pins none, so that the kubelet follows the version. */
  image?: string | false;
  /** Replicas, by default 1. A hosted one has no Machines, and needs the lab's own CRDs. */
  controlPlane?: number | 'hosted' | 'k0s';
  externalEtcd?: boolean;
  /** Replicas by name. Default: `{ workers: 1 }`. Under a topology, the objects are named `NAME-KEY`. */
  deployments?: Record<string, number>;
  pools?: Record<string, number>;
  topology?: boolean;
  /** What its class lists, and so chains. Needs v1beta2. */
  versions?: string[];
}

const PASS_MS = 10;

/** Undefined for kubeadm. */
function distributionOf({ provider, controlPlane }: WorkloadOptions): Distribution | undefined {
  if (provider === 'AWSManaged') return EKS;
  if (provider === 'AzureManaged') return AKS;
  return controlPlane === 'hosted' ? HOSTED : controlPlane === 'k0s' ? K0S : undefined;
}

function controlPlaneKindOf(options: WorkloadOptions): string {
  return distributionOf(options)?.kind ?? 'KubeadmControlPlane';
}

export class Workload extends Site {
  /** The most MachineDeployments that were seen rolling at once. */
  mostAtOnce = 0;
  /** Machines that the control plane takes to match any template, as it does those that it adopted. */
  readonly adopted = new Set<string>();
  readonly loop: Reconciler;
  private readonly pools = new Pools(this);
  private idle = false;
  private started = false;

  constructor(
    private readonly lab: Lab,
    flavour: Flavour,
    private readonly options: WorkloadOptions,
  ) {
    super(lab.kube, flavour, options.namespace, options.name ?? 'web');
    this.loop = lab.world.reconcile([], () => this.pass());
  }

  /** Replaces the faults that are set. */
  setFaults(faults: Partial<Faults>): void {
    this.faults = { ...NO_FAULTS, ...faults };
    this.loop.trigger();
  }

  /** Waits until the stand-ins have nothing more to do. */
  async settle(): Promise<void> {
    // The pass that is running may have read the cluster before the caller's last write.
    for (let round = 0; round < 2; round++) {
      this.idle = false;
      this.loop.trigger();
      await waitFor(
        () => `${this.namespace}/${this.name} to settle: ${this.loop.lastError}`,
        () => this.idle,
        { intervalMs: PASS_MS },
      );
    }
  }

  /** Each Machine as `GROUP KUBELET IMAGE`, sorted. */
  async fleet(): Promise<string[]> {
    const describe = (machine: KubeObject) => {
      const { name, annotations } = machine.metadata;
      const kubelet = textOf(machine, 'status', 'nodeInfo', 'kubeletVersion') || 'no-node';
      return `${name.replace(/-\d+$/, '')} ${kubelet} ${annotations?.['lab/image']}`.trim();
    };
    return (await this.list('Machine')).map(describe).sort();
  }

  async start(): Promise<this> {
    const { kube, flavour, namespace, name, options } = this;
    const { version = 'v1.31.0', controlPlane = 1, deployments = { workers: 1 }, pools = {} } = options;
    const image = options.image === false ? undefined : (options.image ?? `node:${version}`);
    await kube.patch({ ...NAMESPACE, name: namespace }, 'apply', { ...NAMESPACE, metadata: { name: namespace } });
    const controlPlaneRef = flavour.reference(this.controlPlaneKind, `${name}-control-plane`);
    const bootstrap = controlPlane === 'k0s' ? { template: { spec: { version } } } : BOOTSTRAP_TEMPLATE;
    await this.create(`${flavour.config}Template`, name, bootstrap);
    if (options.topology) {
      const className = options.versions ? CHAINED_CLASS : name;
      await createClass(this, className, { versions: options.versions });
      const machineDeployments = Object.entries(deployments).map(([key, replicas]) => ({
        class: 'default',
        name: key,
        replicas,
      }));
      const topology = {
        ...(flavour.isNew ? { classRef: { name: className } } : { class: name }),
        version,
        controlPlane: { replicas: controlPlane },
        workers: { machineDeployments },
        ...(image && { variables: [{ name: IMAGE_VARIABLE, value: image }] }),
      };
      await this.create('Cluster', name, { controlPlaneRef, topology });
    } else {
      await this.create('Cluster', name, { controlPlaneRef });
      if (!flavour.isManaged)
        await this.create(`${flavour.provider}MachineTemplate`, name, {
          template: { spec: flavour.machineSpec(image) },
        });
      const machines = (replicas: number, template = name) => ({ replicas, version, template });
      const spec = distributionOf(options)?.spec(this, version) ?? {
        ...controlPlaneSpec(this, machines(Number(controlPlane))),
        ...(options.externalEtcd && EXTERNAL_ETCD),
      };
      await this.create(this.controlPlaneKind, `${name}-control-plane`, spec);
      for (const [key, replicas] of Object.entries(deployments)) {
        await this.create('MachineDeployment', key, deploymentSpec(this, key, machines(replicas)));
      }
      for (const [key, replicas] of Object.entries(pools)) {
        await this.create(`${flavour.provider}MachinePool`, key, flavour.poolSpec(image));
        await this.create('MachinePool', key, poolSpec(this, machines(replicas, key)));
      }
    }
    const data = { value: readFileSync(this.lab.adminKubeconfig).toString('base64') };
    await kube.create({ ...SECRET, metadata: { name: `${name}-kubeconfig`, namespace }, type: `${CORE}/secret`, data });
    this.started = true;
    await this.settle();
    this.made.length = 0;
    return this;
  }

  private get controlPlaneKind(): string {
    return controlPlaneKindOf(this.options);
  }

  private async pass(): Promise<void> {
    if (!this.started) return;
    this.wrote = false;
    const [cluster, controlPlane, deployments, pools, machines] = await Promise.all([
      this.get('Cluster', this.name),
      this.get(this.controlPlaneKind, `${this.name}-control-plane`),
      this.list('MachineDeployment'),
      this.options.pools ? this.list('MachinePool') : [],
      this.list('Machine'),
    ]);
    if (cluster && dig(cluster, 'spec', 'paused') !== true)
      await this.advance(cluster, controlPlane, deployments, pools, machines);
    this.idle = !this.wrote;
    if (this.wrote) this.loop.triggerAt(Date.now() + PASS_MS);
  }

  private async advance(
    cluster: KubeObject,
    controlPlane: KubeObject | undefined,
    deployments: KubeObject[],
    pools: KubeObject[],
    machines: KubeObject[],
  ) {
    const rolloutOf = (owner: KubeObject) => new Rollout(this, owner, machinesOf(owner, machines), this.adopted);
    const version = textOf(controlPlane, 'spec', 'version');
    if (this.options.topology && !isPaused(cluster) && !this.faults.topologyStalls) {
      const children = [controlPlane ?? [], deployments]
        .flat()
        .map((object) => ({ object, finished: rolloutOf(object).finished }));
      await reconcileTopology(this, cluster, children);
    }
    const isOnItsWay = this.options.topology && textOf(cluster, 'spec', 'topology', 'version') !== version;
    const lingers = isOnItsWay && this.options.versions && !isPaused(cluster) && !this.faults.outruns;
    if (controlPlane && !isPaused(controlPlane) && !lingers) {
      const stale = this.faults.stale.includes(controlPlane.metadata.name);
      await (distributionOf(this.options)?.advance(this, controlPlane, machines, stale) ??
        rolloutOf(controlPlane).advance());
    }
    this.mostAtOnce = Math.max(
      this.mostAtOnce,
      deployments.filter((each) => rolloutOf(each).outdated.length > 0).length,
    );
    for (const deployment of deployments.filter((each) => !isPaused(each))) {
      const unstable = textOf(controlPlane, 'status', 'version') !== version;
      const own = textOf(deployment, 'spec', 'template', 'spec', 'version');
      const failed =
        (unstable && 'ControlPlaneIsStable') ||
        (!sameMinor(own, version) && 'KubeadmVersionSkew') ||
        (this.options.topology && own !== version && 'ControlPlaneVersionSkew');
      await rolloutOf(deployment).advance(failed ? `"${failed}" preflight check failed` : undefined);
    }
    for (const pool of pools.filter((each) => !isPaused(each))) await this.pools.advance(pool.metadata.name);
  }
}

/** The workload clusters of one lab. */
export class Workloads {
  private readonly all: Workload[] = [];
  private readonly watches = new Map<string, Informer>();

  constructor(
    private readonly lab: Lab,
    readonly contract: Contract,
  ) {}

  /** Installs the lab's own small CRDs. Leave it out where the real ones are loaded. */
  async installCrds(): Promise<this> {
    await this.lab.load([...downgradePolicy(), ...workloadCrds(this.contract)], { fieldManager: 'lab' });
    return this;
  }

  /** Returns once the cluster is up and settled. */
  create(options: WorkloadOptions): Promise<Workload> {
    const flavour = new Flavour(
      this.contract,
      options.provider ?? 'Docker',
      options.controlPlane === 'k0s' ? 'K0sWorkerConfig' : 'KubeadmConfig',
    );
    const workload = new Workload(this.lab, flavour, options);
    this.all.push(workload);
    for (const kind of [
      'Cluster',
      controlPlaneKindOf(options),
      'MachineDeployment',
      'Machine',
      'MachinePool',
      `${flavour.provider}MachinePool`,
    ]) {
      if (this.watches.has(kind)) continue;
      const watch = this.lab.watch(flavour.type(kind), { metadataOnly: true }).onChange(({ metadata }) => {
        for (const each of this.all) if (each.namespace === metadata.namespace) each.loop.trigger();
      });
      this.watches.set(kind, watch);
    }
    return workload.start();
  }

  stop(): void {
    for (const { loop } of this.all) loop.stop();
    for (const watch of this.watches.values()) watch.stop();
  }
}
