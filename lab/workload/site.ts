import type { KubeClient } from '../../src/kube/client.js';
import type { JsonObject, KubeObject, Metadata } from '../../src/kube/objects.js';
import { refOf } from '../../src/kube/objects.js';
import { canonicalJson } from '../../src/releases/digest.js';
import { CORE, type Flavour } from './flavour.js';

/** What a test can make go wrong. */
export interface Faults {
  /** Machines made from these images never get a Node. */
  unjoinable: string[];
  /** Groups whose Machines never finish their drain, by object name. */
  undrainable: string[];
  /** Groups whose controller advances `observedGeneration`, keeps its healthy counts and does nothing else. */
  stale: string[];
  /** Groups that a preflight check keeps from making Machines. */
  preflight: string[];
  /** Groups whose Machines are updated in place, and stay at that stage of it. */
  inPlace: Record<string, 'begun' | 'ended' | 'reported'>;
  /** A chain does not wait to be held. Otherwise it does, as a real rollout takes minutes. */
  outruns?: boolean;
  /** The topology controller hands nothing on. */
  topologyStalls?: boolean;
}

export const NO_FAULTS: Faults = { unjoinable: [], undrainable: [], stale: [], preflight: [], inPlace: {} };

/** One workload cluster's objects, as its stand-in controllers and a test reach them. */
export class Site {
  faults = NO_FAULTS;
  /** Each machine that was made, in order: `GROUP VERSION IMAGE`. */
  readonly made: string[] = [];
  /** Set by each write, so that the control loop knows to go on. */
  wrote = false;
  private serial = 0;

  constructor(
    readonly kube: KubeClient,
    readonly flavour: Flavour,
    readonly namespace: string,
    readonly name: string,
  ) {}

  nextName(stem: string): string {
    return `${stem}-${String(++this.serial).padStart(3, '0')}`;
  }

  get(kind: string, name: string): Promise<KubeObject | undefined> {
    return this.kube.get({ ...this.flavour.type(kind), namespace: this.namespace, name });
  }

  list(kind: string): Promise<KubeObject[]> {
    const labels = { [`${CORE}/cluster-name`]: this.name };
    return this.kube.list(this.flavour.type(kind), { namespace: this.namespace, labels });
  }

  create(kind: string, name: string, spec: unknown, metadata: Partial<Metadata> = {}): Promise<KubeObject> {
    this.wrote = true;
    const labels = { [`${CORE}/cluster-name`]: this.name, ...metadata.labels };
    const object = {
      ...this.flavour.type(kind),
      metadata: { ...metadata, name, namespace: this.namespace, labels },
      spec,
    };
    return this.kube.create(object, { fieldManager: 'lab' });
  }

  patch(kind: string, name: string, patch: JsonObject): Promise<KubeObject> {
    this.wrote = true;
    const ref = { ...this.flavour.type(kind), namespace: this.namespace, name };
    return this.kube.patch(ref, 'merge', patch, { fieldManager: 'lab' });
  }

  remove(kind: string, name: string): Promise<void> {
    this.wrote = true;
    return this.kube.delete({ ...this.flavour.type(kind), namespace: this.namespace, name });
  }

  /** Replaces a status, unless it is that already. */
  async report(live: KubeObject, status: JsonObject): Promise<void> {
    if (canonicalJson(live.status) === canonicalJson(status)) return;
    this.wrote = true;
    const patch = [{ op: 'add', path: '/status', value: status }];
    await this.kube.patch(refOf(live), 'json', patch, { fieldManager: 'lab', subresource: 'status' });
  }
}

export function isPaused({ metadata, spec }: KubeObject): boolean {
  return metadata.annotations?.[`${CORE}/paused`] !== undefined || (spec as JsonObject | undefined)?.paused === true;
}
