/** Many workload clusters, quickly: the stand-ins make a few, and the rest are copies that no controller looks after. */
import { readFileSync } from 'node:fs';
import type { Lab } from '../../lab/lab.js';
import { workloadCrds } from '../../lab/workload/crds.js';
import { Flavour } from '../../lab/workload/flavour.js';
import { Workloads } from '../../lab/workload/index.js';
import { concurrently } from '../../src/kube/concurrently.js';
import { dig, type KubeObject, refOf } from '../../src/kube/objects.js';
import { NAMESPACE, SECRET } from '../../src/kube/types.js';
import type { Random } from './random.js';

const MODELS = 12;
const FOR_EACH_NAMESPACE = 10;
/** The namespace of a third of the clusters. */
export const CROWDED = 'crowded';
const FLAVOUR = new Flavour('v1beta2', 'Docker');

export interface Made {
  namespace: string;
  name: string;
  version: string;
  topology: boolean;
  pools: number;
  machines: number;
  labels: { env: string; team: string };
  /** `paused` is the Cluster, and `sick` one Machine that is not ready. */
  health: 'well' | 'paused' | 'sick';
}

interface Model {
  made: Made;
  /** Owners first. */
  objects: KubeObject[];
}

export class Clusters {
  private readonly made: Made[] = [];
  private models: Model[] = [];

  constructor(
    private readonly lab: Lab,
    private readonly random: Random,
  ) {}

  async grow(size: number): Promise<Made[]> {
    if (this.models.length === 0) {
      const workloads = new Workloads(this.lab, 'v1beta2');
      this.models = await concurrently(Array(MODELS).keys(), (n) => this.model(workloads, n));
      workloads.stop();
      this.made.push(...this.models.map(({ made }) => made));
    }
    const numbers = [...Array(size).keys()].slice(this.made.length);
    for (const name of new Set(numbers.map((n) => this.namespaceOf(n))))
      await this.lab.kube.patch({ ...NAMESPACE, name }, 'apply', { ...NAMESPACE, metadata: { name } });
    this.made.push(...(await concurrently(numbers, (n) => this.copy(n))));
    return this.made;
  }

  private namespaceOf(n: number): string {
    if (n >= MODELS && n % 3 === 0) return CROWDED;
    const number = n < MODELS ? n : MODELS + Math.floor(n / FOR_EACH_NAMESPACE);
    return `${this.random.of(`namespace ${number}`).word()}-${number}`;
  }

  private identity(n: number, random: Random) {
    const labels = { env: random.pick(['prod', 'prod', 'staging', 'dev']), team: random.word() };
    return { namespace: this.namespaceOf(n), name: `${random.word()}-c${n}-${random.word()}`, labels };
  }

  /** Every seed has all four minors, with and without a class. */
  private async model(workloads: Workloads, n: number): Promise<Model> {
    const random = this.random.of(n);
    const { namespace, name, labels } = this.identity(n, random);
    const [version, topology] = [`v1.${30 + (n % 4)}.${random.between(0, 9)}`, Math.floor(n / 4) === 1];
    const pools = 1 + (n % 3);
    const deployments = Object.fromEntries(
      Array.from({ length: pools }, (_, pool) => [`${topology ? '' : `${name}-`}${random.word()}${pool}`, 1]),
    );
    const workload = await workloads.create({ namespace, name, version, topology, deployments });
    workload.loop.stop();
    await workload.patch('Cluster', name, { metadata: { labels } });
    const types = workloadCrds('v1beta2').map((crd) => FLAVOUR.type(String(dig(crd, 'spec', 'names', 'kind'))));
    const listed = await concurrently([...types, SECRET], (type) => this.lab.kube.list(type, { namespace }));
    const objects = listed.flat();
    const depthOf = ({ metadata }: KubeObject): number => {
      const owner = objects.find((each) => each.metadata.uid === metadata.ownerReferences?.[0]?.uid);
      return owner ? 1 + depthOf(owner) : 0;
    };
    const made = { namespace, name, labels, version, topology, pools, machines: 1 + pools, health: 'well' } as const;
    return { made, objects: objects.toSorted((a, b) => depthOf(a) - depthOf(b)) };
  }

  /** It leads to the lab too. Each cluster has a secret of a client key's shape, which the worker must hide from then on. */
  private kubeconfigOf(random: Random): string {
    const config = JSON.parse(readFileSync(this.lab.kubeconfig, 'utf8'));
    config.users[0].user.password = random.bytes(1200).toString('base64').replace(/.{64}/g, '$&\n');
    return Buffer.from(JSON.stringify(config)).toString('base64');
  }

  private async copy(n: number): Promise<Made> {
    const { kube } = this.lab;
    const random = this.random.of(n);
    const model = random.pick(this.models);
    const health = random.percent(90) ? 'well' : random.pick(['paused', 'sick'] as const);
    const made: Made = { ...model.made, ...this.identity(n, random), health };
    const swaps = [
      [model.made.name, made.name],
      [`"${model.made.namespace}"`, `"${made.namespace}"`],
    ];
    const sick = health === 'sick' && model.objects.findLast(({ kind }) => kind === 'Machine');
    for (const original of model.objects) {
      const { uid = '', resourceVersion: _, managedFields: __, ...metadata } = original.metadata;
      const json = JSON.stringify({ ...original, metadata });
      const object = JSON.parse(swaps.reduce((all, [from = '', to = '']) => all.replaceAll(from, to), json));
      if (object.kind === 'Cluster') {
        Object.assign(object.metadata.labels, made.labels);
        if (health === 'paused') object.spec.paused = true;
      }
      if (object.kind === SECRET.kind) object.data.value = this.kubeconfigOf(random);
      const created = await kube.create(object, { fieldManager: 'lab' });
      swaps.push([uid, created.metadata.uid ?? '']);
      if (!object.status) continue;
      // A copy is in its first generation.
      const status = JSON.stringify(object.status).replace(/"observedGeneration":\d+/g, '"observedGeneration":1');
      const value = JSON.parse(original === sick ? status.replaceAll('"True"', '"False"') : status);
      const options = { fieldManager: 'lab', subresource: 'status' } as const;
      await kube.patch(refOf(created), 'json', [{ op: 'add', path: '/status', value }], options);
    }
    return made;
  }
}
