import { LRUCache } from 'lru-cache';
import { permanent } from '../../api/errors.js';
import { migrated } from '../../api/migration.js';
import { say } from '../../api/reasons.js';
import type { Redactor } from '../../api/redactor.js';
import { advice, option } from '../../api/remedies.js';
import type { Plan } from '../../api/run.js';
import type { KubeClient } from '../../kube/client.js';
import { isJsonObject } from '../../kube/objects.js';
import type { Writer } from '../../kube/writer.js';
import { HOME } from '../home.js';
import { isStored, load, store, storedAt } from '../store.js';

/** All that a worker needs to finish a run. */
export interface Pin<Pinned = unknown> {
  plan: Plan;
  pinned: Pinned;
  secrets: string[];
}

const NAME = 'plan';
const CACHED_PINS = 4;

/** Pins never change, so a worker reads each once. */
const cache = new LRUCache<string, Pin>({ max: CACHED_PINS });

export async function writePin(kube: KubeClient, writer: Writer, run: string, pin: Pin): Promise<void> {
  await store(kube, writer, run, NAME, pin);
  cache.set(`${pin.plan.uid}/${run}`, pin);
}

export function pinnedAt(kube: KubeClient, run: string): Promise<string | undefined> {
  return storedAt(kube, run, NAME);
}

export function isPinned(kube: KubeClient, run: string): Promise<boolean> {
  return isStored(kube, run, NAME);
}

/** Reads a run's pin, and tells the redactor its secrets. */
export async function readPin<Pinned>(
  kube: KubeClient,
  redactor: Redactor,
  { uid, run }: { uid: string; run: string },
): Promise<Pin<Pinned>> {
  const key = `${uid}/${run}`;
  const pin = cache.get(key) ?? migrated(await load<Pin>(kube, run, NAME));
  if (!pin) {
    throw permanent('stored/plan-missing', say`The saved plan of run ${{ run }} is not in the namespace ${HOME}.`, {
      remedy: advice`Restore its Secrets. If the run is unfinished, you can start a new plan with ${option('supersede', run)}.`,
    });
  }
  cache.set(key, pin);
  for (const secret of pin.secrets) redactor.add(secret);
  learnSecrets(redactor, pin.pinned);
  return pin as Pin<Pinned>;
}

/** Tells the redactor the values of every Secret inside a JSON value. */
export function learnSecrets(redactor: Redactor, value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  if (isJsonObject(value) && value.kind === 'CustomResourceDefinition') return;
  if (isJsonObject(value) && value.kind === 'Secret' && value.apiVersion === 'v1') {
    for (const each of Object.values(value.data ?? {})) redactor.addEncoded(String(each));
    for (const each of Object.values(value.stringData ?? {})) redactor.add(String(each));
    return;
  }
  for (const inner of Object.values(value)) learnSecrets(redactor, inner);
}
