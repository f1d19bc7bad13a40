/** The seam between a step, which says what should change, and whoever delivers that: the API server or Git. */

import type { StepResult, Waiting } from '../../api/activities.js';
import type { Reason } from '../../api/reasons.js';
import type { OwnerRules } from '../../api/window.js';
import { type KubeObject, keyOf, nameOf, type ObjectRef } from '../../kube/objects.js';
import { isPast, notePoll } from '../../kube/watch/look.js';
import { withTimeout } from '../../lib/deadline.js';
import { heldByOwner } from '../closure.js';
import { slot } from '../memory.js';
import type { StepContext } from '../operation.js';
import type { Change } from './change.js';
import { GitDelivery } from './git-delivery.js';
import type { GitPin } from './plan.js';

export type DeliveryContext = StepContext<{ git?: GitPin }>;

/** Git may be why the run has stopped, and a control waits for this. */
const LONGEST_HOLD_MS = 15_000;

const ANSWER_KEPT_MS = 10_000;

const answers = slot('call', () => new Map<string, { answer: unknown; at: number }>());

/** A step looks at the cluster far more often than Git needs to be asked, so an answer is kept for a while. */
async function ask<T>(context: DeliveryContext, question: string, work: (git: GitDelivery) => Promise<T>): Promise<T> {
  const heard = context.memory.get(answers);
  const stands = ({ answer, at }: { answer: unknown; at: number }) => {
    const askAgainInMs = (answer as Waiting | undefined)?.askAgainInMs;
    if (askAgainInMs) return !isPast(at + askAgainInMs);
    notePoll();
    return Date.now() < at + ANSWER_KEPT_MS;
  };
  const last = heard.get(question);
  if (last && stands(last)) return last.answer as T;
  const fresh = { answer: await work(await GitDelivery.open(context)), at: Date.now() };
  heard.set(question, fresh);
  // This tells the look when to come back.
  stands(fresh);
  return fresh.answer;
}

export function isInGit({ git }: { git?: GitPin }, object: KubeObject | ObjectRef): boolean {
  return git?.objects.includes(keyOf(object)) ?? false;
}

function goesThroughGit({ pinned }: DeliveryContext, { updates }: Change): boolean {
  return updates.some(({ live }) => isInGit(pinned, live));
}

/** Call it while the cluster lacks the change. Undefined once it is written; through Git, what it is waiting on. */
export async function deliver(
  context: DeliveryContext,
  change: Change,
  rules?: OwnerRules,
): Promise<StepResult | undefined> {
  if (goesThroughGit(context, change)) return ask(context, change.key, (git) => git.advance(change, rules));
  const held = heldByOwner(context, rules);
  if (held) return held;
  for (const { live, patch } of change.updates) await context.writer.patch(live, patch);
  return undefined;
}

/** For changes that the cluster lacks: why one has to count as made all the same, since Git has it. */
export async function whyUnderWay(context: DeliveryContext, changes: Change[]): Promise<string | undefined> {
  const inGit = changes.filter((change) => goesThroughGit(context, change));
  if (inGit.length === 0) return undefined;
  const merged = await ask(context, `has ${inGit.map(({ key }) => key)}`, (git) => git.firstMerged(inGit));
  const names = merged?.updates.map(({ live }) => nameOf(live)).join(' and ');
  return names && `Git has the change to ${names}, which the GitOps tool may apply at any moment.`;
}

/** Closes every pull request that a run on this scope has left open, deletes its branches, and says which. */
export async function closePullRequests(context: DeliveryContext): Promise<Reason[]> {
  return context.pinned.git ? ask(context, 'withdraw', (git) => git.withdraw()) : [];
}

/** Keeps the open pull requests of a run that is paused or blocked from being merged. */
export async function holdPullRequests(context: DeliveryContext): Promise<void> {
  if (!context.pinned.git || !context.session.settings.git?.pullRequests) return;
  const signal = withTimeout(context.signal, LONGEST_HOLD_MS);
  await (await GitDelivery.open({ ...context, signal })).holdAll();
}

/** Deletes objects that are out of use. Those that Git holds are removed there, and the run does not wait for that. */
export async function removeUnused(context: DeliveryContext, title: string, objects: KubeObject[]): Promise<Reason[]> {
  const git = context.pinned.git && objects.length > 0 ? await GitDelivery.open(context) : undefined;
  const { held = [], notes = [] } = (await git?.offerRemoval(title, objects)) ?? {};
  for (const object of objects) if (!held.includes(object)) await context.writer.delete(object);
  return notes;
}
