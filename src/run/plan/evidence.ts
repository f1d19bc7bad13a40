/** What a plan has read of the cluster, by resource version, so that a few small reads can show that it still stands. */
import type { KubeClient, ListOptions, Page } from '../../kube/client.js';
import { concurrently } from '../../kube/concurrently.js';
import { KubeError } from '../../kube/errors.js';
import type { KubeObject, KubeType, ObjectRef } from '../../kube/objects.js';
import { dig } from '../../lib/json.js';
import { digestOf } from '../../releases/digest.js';

interface Reading {
  /** Undefined where no answer came. */
  stamp: string | undefined;
  /** Reads again. `token` is that of the page before. */
  again(kube: KubeClient, token?: string): Promise<{ stamp: string | undefined; token?: string }>;
  /** The next page of a list. */
  next?: Reading;
}

/** The answer to a dry run has no version, so the rules that gave it are compared. */
const ADMISSION = [
  'MutatingWebhookConfiguration',
  'ValidatingWebhookConfiguration',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
].map((kind) => ({ apiVersion: 'admissionregistration.k8s.io/v1', kind }));

/** By the client that notes, with the one that it asks through. */
const evidenceOf = new WeakMap<KubeClient, { evidence: Evidence; plain: KubeClient }>();

/** Says that the plan which reads through this client, if any, also rests on something that cannot be compared. */
export function noteUnprovable(kube: KubeClient): void {
  const noting = evidenceOf.get(kube);
  if (noting) noting.evidence.hasGap = true;
}

type Part<Answer> = (kube: KubeClient) => Promise<Answer>;

/**
 * For a part of a plan that reads objects which change all the time, as a Machine's status does. If they have changed,
 * only that part is done again, and the plan stands if it gives the same answer, which must be JSON.
 */
export function apart<Answer>(kube: KubeClient, work: Part<Answer>): Promise<Answer> {
  const noting = evidenceOf.get(kube);
  return noting ? noting.evidence.part(noting.plain, work) : work(kube);
}

export class Evidence {
  /** The client for the plan. */
  readonly kube: KubeClient;
  hasGap = false;
  private readonly readings = new Map<string | Evidence, Reading>();
  /** Pages, by their list and the token of the next one. */
  private readonly continued = new Map<string, Reading>();
  private admission: Promise<unknown> | undefined;

  constructor(
    kube: KubeClient,
    /** Of the plan of which this is a part. */
    private readonly whole?: Evidence,
  ) {
    this.kube = this.noting(kube);
  }

  async part<Answer>(kube: KubeClient, work: Part<Answer>): Promise<Answer> {
    const own = new Evidence(kube, this);
    const answer = await work(own.kube).catch((error: unknown) => {
      this.hasGap = true;
      throw error;
    });
    const stamp = digestOf([answer]);
    const again = async (client: KubeClient) => ({
      stamp: (await own.stillHolds(client)) ? stamp : digestOf([await work(client)]),
    });
    this.readings.set(own, { stamp, again });
    return answer;
  }

  /** False also where it cannot tell. */
  async stillHolds(kube: KubeClient): Promise<boolean> {
    let same = !this.hasGap;
    const compare = async ({ again, stamp, next }: Reading, token?: string): Promise<void> => {
      if (!same) return;
      const now = await again(kube, token).catch((error: unknown) => ({ stamp: stampOfError(error), token }));
      if (stamp === undefined || now.stamp !== stamp) same = false;
      else if (next) await compare(next, now.token);
    };
    await concurrently(this.readings.values(), (reading) => compare(reading));
    return same;
  }

  /** The same client, with each of its ways to ask the API server noted. */
  private noting(kube: KubeClient): KubeClient {
    const dryRun = <Answer>(send: () => Promise<Answer>) => this.readAdmission().then(send);
    const overrides: Partial<KubeClient> = {
      withSignal: (signal) => this.noting(kube.withSignal(signal)),
      get: <T extends KubeObject>(ref: ObjectRef) =>
        this.read<T | undefined>(kube, ref, (client) => client.get<T>(ref), versionOf),
      page: (type, options = {}) => this.page(kube, type, options),
      versionsOf: (group) => this.read(kube, group, (client) => client.versionsOf(group), String),
      serverVersion: () => this.read(kube, '/version', (client) => client.serverVersion(), String),
      metrics: () => this.read(kube, '/metrics', (client) => client.metrics(), digestOf),
      create: (object, options) =>
        object.kind === 'SelfSubjectAccessReview'
          ? this.read(kube, object, (client) => client.create(object, options), isAllowed)
          : dryRun(() => kube.create(object, options)),
      replace: (object, options) => dryRun(() => kube.replace(object, options)),
      patch: (ref, type, body, options) => dryRun(() => kube.patch(ref, type, body, options)),
      delete: (ref, preconditions, options) => dryRun(() => kube.delete(ref, preconditions, options)),
    };
    const noting: KubeClient = Object.assign(Object.create(kube), overrides);
    evidenceOf.set(noting, { evidence: this, plain: kube });
    return noting;
  }

  private readAdmission(): Promise<unknown> {
    if (this.whole) return this.whole.readAdmission();
    // A failure is noted like any other answer, and is no fault of the plan.
    this.admission ??= Promise.allSettled(ADMISSION.map((type) => this.kube.list(type, { metadataOnly: true })));
    return this.admission;
  }

  private async read<Answer>(
    kube: KubeClient,
    subject: unknown,
    ask: (kube: KubeClient) => Promise<Answer>,
    stampOf: (answer: Answer) => string,
  ): Promise<Answer> {
    const again = async (client: KubeClient) => ({ stamp: stampOf(await ask(client)) });
    const asked = ask(kube);
    this.note(digestOf([subject]), { again, stamp: await asked.then(stampOf, stampOfError) });
    return asked;
  }

  private async page<T extends KubeObject>(kube: KubeClient, type: KubeType, options: ListOptions): Promise<Page<T>> {
    const { continue: token, metadataOnly: _, ...list } = options;
    const again = async (client: KubeClient, token?: string) => {
      const page = await client.page(type, { ...list, metadataOnly: true, continue: token });
      return { stamp: stampOfPage(page), token: page.continue };
    };
    const key = digestOf([type.apiVersion, type.kind, list]);
    const asked = kube.page<T>(type, options);
    const noted = this.note(key, { again, stamp: await asked.then(stampOfPage, stampOfError) }, token);
    const page = await asked;
    if (page.continue) this.continued.set(key + page.continue, noted);
    return page;
  }

  /** A plan that has seen two versions of one thing rests on neither. */
  private note(key: string, reading: Reading, token?: string): Reading {
    const previous = this.continued.get(key + token);
    const noted = (token ? previous?.next : this.readings.get(key)) ?? reading;
    if (noted.stamp !== reading.stamp || (token && !previous)) this.hasGap = true;
    if (previous) previous.next = noted;
    else if (!token) this.readings.set(key, noted);
    return noted;
  }
}

/** An aggregated API may keep no versions. */
function versionOf(object: KubeObject | undefined): string {
  const { uid, resourceVersion } = object?.metadata ?? {};
  return resourceVersion ? `${uid}/${resourceVersion}` : digestOf([object]);
}

/** A list's own version rises with any write to the cluster, so its objects' are compared. */
function stampOfPage({ items, continue: more }: Page<KubeObject>): string {
  return digestOf([items.map(versionOf), Boolean(more)]);
}

function stampOfError(error: unknown): string | undefined {
  return error instanceof KubeError ? `HTTP ${error.status}` : undefined;
}

function isAllowed(review: KubeObject): string {
  return String(dig(review, 'status', 'allowed'));
}
