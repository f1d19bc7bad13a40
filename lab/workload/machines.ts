/** Stands in for the KubeadmControlPlane, MachineDeployment, MachineSet and Machine controllers: one move a pass. */
import { dig, type JsonObject, type KubeObject } from '../../src/kube/objects.js';
import { digestOf } from '../../src/releases/digest.js';
import { timestamp } from '../stand-ins/world.js';
import { k0sKubelet } from './distributions.js';
import { BOOTSTRAP, CORE, INFRASTRUCTURE, kubeletOf, type LabCondition, nodeInfoOf, textOf } from './flavour.js';
import type { Faults, Site } from './site.js';

const CLONED_FROM = `${CORE}/cloned-from-name`;
const MADE_OF = 'lab/made-of';
const IMAGE = 'lab/image';
const KUBELET = 'lab/kubelet';
const UPDATING = `in-place-updates.internal.${CORE}/update-in-progress`;
const DRAIN_MESSAGE =
  "Drain not completed yet:\n* Pod shop/db-0: cannot evict pod as it would violate the pod's disruption budget.";

/** What a group asks of its Machines. Like Cluster API, the stand-in compares names and never contents. */
interface Wanted {
  version: string;
  infrastructure: string;
  bootstrap: string;
}

function wantedBy(owner: KubeObject): Wanted {
  if (owner.kind === 'MachineDeployment') {
    const spec = dig(owner, 'spec', 'template', 'spec');
    const [infrastructure, bootstrap] = [
      textOf(spec, 'infrastructureRef', 'name'),
      textOf(spec, 'bootstrap', 'configRef', 'name'),
    ];
    return { version: textOf(spec, 'version'), infrastructure, bootstrap };
  }
  const template = dig(owner, 'spec', 'machineTemplate', 'spec') ?? dig(owner, 'spec', 'machineTemplate');
  return {
    version: textOf(owner, 'spec', 'version'),
    infrastructure: textOf(template, 'infrastructureRef', 'name'),
    bootstrap: '',
  };
}

function labelsOf(owner: KubeObject): Record<string, string> {
  const key = owner.kind === 'MachineDeployment' ? 'deployment-name' : 'control-plane';
  return { [`${CORE}/${key}`]: key === 'control-plane' ? '' : owner.metadata.name };
}

export function machinesOf(owner: KubeObject, machines: KubeObject[]): KubeObject[] {
  return machines.filter(({ metadata }) =>
    Object.entries(labelsOf(owner)).every(([key, value]) => metadata.labels?.[key] === value),
  );
}

const JOINED: LabCondition[] = ['Ready', 'InfrastructureReady'].map((type) => ({ type, status: 'True' }));

const hasNode = (machine: KubeObject) => dig(machine, 'status', 'nodeRef') !== undefined;

export class Rollout {
  private readonly wanted: Wanted;
  private readonly name: string;
  private readonly desired: number;
  private held: string | undefined;

  constructor(
    private readonly site: Site,
    private readonly owner: KubeObject,
    private readonly machines: KubeObject[],
    /** The Machines whose provider's machine names no template. */
    private readonly adopted: Set<string>,
  ) {
    this.wanted = wantedBy(owner);
    this.name = owner.metadata.name;
    this.desired = Number(dig(owner, 'spec', 'replicas'));
  }

  get outdated(): KubeObject[] {
    const after = textOf(this.owner, 'spec', 'rollout', 'after') || textOf(this.owner, 'spec', 'rolloutAfter');
    return this.machines.filter((machine) => {
      if (!this.adopted.has(machine.metadata.name)) return machine.metadata.annotations?.[MADE_OF] !== this.hash;
      return after !== '' || textOf(machine, 'spec', 'version') !== this.wanted.version;
    });
  }

  get finished(): boolean {
    return this.outdated.length === 0 && this.machines.length === this.desired && this.machines.every(hasNode);
  }

  private get hash(): string {
    return digestOf(this.wanted).slice(0, 5);
  }

  /** `objection`: why a MachineSet's preflight checks would not let it make a Machine. */
  async advance(objection?: string): Promise<void> {
    const { site, owner } = this;
    const { generation } = owner.metadata;
    // The real controllers claim a new generation a moment before their counts say that anything is out of date.
    if (owner.status && dig(owner, 'status', 'observedGeneration') !== generation) {
      return site.report(owner, { ...owner.status, observedGeneration: generation });
    }
    if (site.faults.stale.includes(this.name)) return;
    const stage = site.faults.inPlace[this.name];
    if (stage && !objection) await this.updateInPlace(stage);
    else await this.move(site.faults.preflight.includes(this.name) ? 'a test says so' : objection);
    if (owner.kind === 'MachineDeployment') await this.keepSets();
    await site.report(owner, this.status());
  }

  /** The Machine gets its new spec first. Its condition follows, and the kubelet reports last. */
  private async updateInPlace(stage: Faults['inPlace'][string]): Promise<void> {
    const { site, wanted } = this;
    for (const machine of this.machines) {
      const { name, annotations = {} } = machine.metadata;
      if (this.outdated.includes(machine)) {
        const metadata = { annotations: { [UPDATING]: '', [MADE_OF]: this.hash } };
        await site.patch('Machine', name, { metadata, spec: { version: wanted.version } });
      } else if (stage !== 'begun' && UPDATING in annotations) {
        const ended: LabCondition = {
          type: 'Updating',
          status: 'False',
          lastTransitionTime: timestamp(Date.now() + 1000),
        };
        await site.report(machine, {
          ...(machine.status as JsonObject),
          ...site.flavour.conditions([...JOINED, ended], machine),
        });
        await site.patch('Machine', name, { metadata: { annotations: { [UPDATING]: null } } });
      } else if (stage === 'reported') {
        await site.report(machine, { ...(machine.status as JsonObject), nodeInfo: nodeInfoOf(wanted.version) });
      }
    }
  }

  private async move(objection: string | undefined): Promise<void> {
    const { site, machines, outdated, desired } = this;
    const deleting = machines.find(({ metadata }) => metadata.deletionTimestamp);
    if (deleting) return this.drain(deleting);
    const pending = machines.filter((machine) => !hasNode(machine));
    const surplus = machines.length > desired ? this.nextToGo() : undefined;
    if (surplus && pending.every((machine) => machine === surplus)) {
      if (!site.faults.preflight.includes(this.name)) return site.remove('Machine', surplus.metadata.name);
      this.held = objection;
    }
    // A MachineDeployment scales down an old MachineSet's unavailable Machines first. A control plane does nothing
    // while a Machine other than the one that it would remove has no Node.
    const [waiting] = pending;
    const abandoned = this.owner.kind === 'MachineDeployment' && pending.find((each) => outdated.includes(each));
    if (abandoned) return site.remove('Machine', abandoned.metadata.name);
    if (waiting) return this.join(waiting);
    if (surplus) return;
    const strategy = dig(this.owner, 'spec', 'rollout', 'strategy') ?? dig(this.owner, 'spec', 'strategy');
    if (machines.length === desired && (outdated.length === 0 || textOf(strategy, 'type') === 'OnDelete')) return;
    this.held = objection;
    if (!objection) await this.make();
  }

  /** As a control plane chooses: a marked Machine before others, an outdated one before others, and then the oldest. */
  private nextToGo(): KubeObject | undefined {
    const { outdated, machines } = this;
    const isMarked = ({ metadata }: KubeObject) => metadata.annotations?.[`${CORE}/delete-machine`] !== undefined;
    return outdated.find(isMarked) ?? machines.find(isMarked) ?? outdated[0] ?? machines[0];
  }

  private async make(): Promise<void> {
    const { site, wanted } = this;
    const { flavour } = site;
    const kind = `${flavour.provider}Machine`;
    const template = await site.get(`${kind}Template`, wanted.infrastructure);
    const config = wanted.bootstrap ? await site.get(`${flavour.config}Template`, wanted.bootstrap) : undefined;
    if (!template || (wanted.bootstrap && !config)) {
      this.held = 'its template does not exist';
      return;
    }
    const name = site.nextName(this.name);
    const labels = labelsOf(this.owner);
    const clone = (source: KubeObject, group: string, more: JsonObject) => {
      const annotations = {
        [CLONED_FROM]: source.metadata.name,
        [`${CORE}/cloned-from-groupkind`]: `${source.kind}.${group}`,
      };
      const spec = { ...(dig(source, 'spec', 'template', 'spec') as JsonObject), ...more };
      return site.create(source.kind.replace(/Template$/, ''), name, spec, { labels, annotations });
    };
    const providerID = `lab:///${site.namespace}/${name}`;
    const [machine] = await Promise.all([
      clone(template, INFRASTRUCTURE, { providerID }),
      config && clone(config, BOOTSTRAP, {}),
    ]);
    const image = flavour.imageIn(machine.spec) ?? '';
    const spec = {
      clusterName: site.name,
      version: wanted.version,
      providerID,
      infrastructureRef: flavour.reference(kind, name),
      bootstrap: config ? { configRef: flavour.reference(flavour.config, name) } : { dataSecretName: name },
    };
    const k0s = textOf(config, 'spec', 'template', 'spec', 'version');
    const kubelet = k0s ? k0sKubelet(k0s) : kubeletOf(image, wanted.version);
    await site.create('Machine', name, spec, {
      labels,
      annotations: { [MADE_OF]: this.hash, [IMAGE]: image, [KUBELET]: kubelet },
      finalizers: ['lab/drain'],
    });
    site.made.push(`${this.name} ${wanted.version} ${image}`.trim());
  }

  private async join(machine: KubeObject): Promise<void> {
    const { flavour, faults } = this.site;
    const image = machine.metadata.annotations?.[IMAGE] ?? '';
    if (faults.unjoinable.includes(image)) {
      const failed: LabCondition = {
        type: 'InfrastructureReady',
        status: 'False',
        reason: 'NotReady',
        message: `image ${image} not found`,
      };
      return this.site.report(machine, flavour.conditions([failed], machine));
    }
    await this.site.report(machine, {
      nodeRef: { name: machine.metadata.name },
      nodeInfo: nodeInfoOf(textOf(machine, 'metadata', 'annotations', KUBELET)),
      ...flavour.conditions(JOINED, machine),
    });
  }

  private async drain(machine: KubeObject): Promise<void> {
    const { site } = this;
    const { name } = machine.metadata;
    if (site.faults.undrainable.includes(this.name) && hasNode(machine)) {
      const draining: LabCondition = {
        type: 'Deleting',
        status: 'True',
        reason: 'DrainingNode',
        message: DRAIN_MESSAGE,
      };
      return site.report(machine, {
        ...(machine.status as JsonObject),
        ...site.flavour.conditions([draining], machine),
      });
    }
    await Promise.all([site.remove(`${site.flavour.provider}Machine`, name), site.remove(site.flavour.config, name)]);
    await site.patch('Machine', name, { metadata: { finalizers: null } });
  }

  private get scalingUp(): LabCondition {
    const message = `Scaling up is blocked because:\n* ${this.held}`;
    return this.held ? { type: 'ScalingUp', status: 'True', message } : { type: 'ScalingUp', status: 'False' };
  }

  /** v1.10 keeps one empty old MachineSet, and later releases keep none. */
  private async keepSets(): Promise<void> {
    const { site, owner } = this;
    const sets = machinesOf(owner, await site.list('MachineSet'));
    const name = `${this.name}-${this.hash}`;
    const { clusterName, selector, template } = owner.spec as JsonObject;
    const annotations = { [MADE_OF]: this.hash, 'lab/revision': site.nextName('') };
    const current =
      sets.find(({ metadata }) => metadata.name === name) ??
      (await site.create(
        'MachineSet',
        name,
        { clusterName, selector, template },
        { labels: labelsOf(owner), annotations },
      ));
    await site.report(current, site.flavour.conditions([this.scalingUp], current));
    const inUse = new Set([this.hash, ...this.machines.map(({ metadata }) => metadata.annotations?.[MADE_OF])]);
    const revisionOf = ({ metadata }: KubeObject) => metadata.annotations?.['lab/revision'] ?? '';
    const empty = sets
      .filter(({ metadata }) => !inUse.has(metadata.annotations?.[MADE_OF]))
      .sort((a, b) => revisionOf(b).localeCompare(revisionOf(a)));
    for (const { metadata } of empty.slice(site.flavour.isNew ? 0 : 1)) await site.remove('MachineSet', metadata.name);
  }

  private status(): JsonObject {
    const { site, owner, machines, outdated, wanted } = this;
    const { flavour } = site;
    // Only v1.14 looks at the kubelet.
    const fits = (machine: KubeObject) =>
      !flavour.isNew || textOf(machine, 'status', 'nodeInfo', 'kubeletVersion') === wanted.version;
    const current = machines.filter((machine) => !outdated.includes(machine) && fits(machine));
    const isControlPlane = owner.kind !== 'MachineDeployment';
    const external = dig(owner, 'spec', 'kubeadmConfigSpec', 'clusterConfiguration', 'etcd', 'external');
    const etcd: LabCondition = { type: 'EtcdClusterHealthy', status: external ? 'Unknown' : 'True' };
    const conditions = flavour.conditions(
      [{ type: 'Available', status: 'True' }, ...(isControlPlane ? [this.scalingUp, etcd] : [])],
      owner,
    );
    const [lowest] = machines.map((machine) => textOf(machine, 'spec', 'version')).sort();
    return {
      observedGeneration: owner.metadata.generation,
      ...flavour.counters(machines.length, machines.filter(hasNode).length, current.length, conditions),
      ...(isControlPlane ? lowest && { version: lowest } : { phase: 'Running' }),
    };
  }
}
