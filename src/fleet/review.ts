/** What a reviewer is shown of one cluster's plan, in a form in which equal clusters can be shown once. Pure. */
import escapeRegExp from 'escape-string-regexp';
import type { ObjectDiff, Plan } from '../api/run.js';
import { digestOf } from '../releases/digest.js';
import { kindOf } from '../upgrades/index.js';
import type { UpgradeFleetInput } from './input.js';
import type { Address, DiffRequest, PlanDiff } from './state.js';

const LARGEST_DIFF = 100_000;
/** pawl ends a copy's name in ten hexadecimal digits, and Kubernetes a generated one in five of these characters. */
const GENERATED = /-([0-9a-f]{10}|[bcdfghjklmnpqrstvwxz2456789]{5})(?![a-z0-9])/g;

const WORD = /[^\s,()]+/g;
/** A count, a version, or an image with its tag. */
const VALUE = /^v?\d+(\.\d|\W*$)|:./;

/** Equal for plans that show the same, but for the cluster's name and namespace and generated endings in objects' names. */
export function shapeOf(plan: Plan, { namespace, name }: Address): string {
  const own = [namespace, name].flatMap((each) => each ?? []).sort((a, b) => b.length - a.length);
  const words = own.map((each) => escapeRegExp(each)).join('|');
  const pattern = new RegExp(`(?<![A-Za-z0-9])(${words})(?![A-Za-z0-9])`, 'g');
  const unnamed = (word: string) => (words ? word.replace(pattern, '*') : word).replace(GENERATED, '-*');
  const general = (text: string) => text.replace(WORD, (word) => (VALUE.test(word) ? word : unnamed(word)));
  // Fields stay as they are: the cluster "large" may have the type "m5.large".
  const objects = objectsOf(plan).map(({ object, action, within, fields = [] }) => [
    [general(object), action, within],
    fields,
  ]);
  return digestOf([plan.type, [...plan.summary, plan.pointOfNoReturn ?? ''].map(general), objects]).slice(0, 12);
}

/** Undefined where the fleet has it already, or has no room for it. */
export function diffOf(plan: Plan, id: string, { known, room }: DiffRequest): Omit<PlanDiff, 'id' | 'of'> | undefined {
  if (known.includes(id)) return undefined;
  const about = { changes: plan.summary, pointOfNoReturn: plan.pointOfNoReturn };
  let left = Math.min(room, LARGEST_DIFF) - sizeOf(about);
  if (left < 0) return undefined;
  const all = objectsOf(plan);
  const objects = all.filter((each) => {
    left -= sizeOf(each) + 1;
    return left >= 0;
  });
  return { ...about, objects, ...(objects.length < all.length && { omitted: all.length - objects.length }) };
}

/** Covers all that a fleet's file asks for. Who asks, and whether anyone must approve or wait, is no part of a plan. */
export function requestDigestOf(input: UpgradeFleetInput): string {
  const { planOnly, planDigest, diff, requestedBy, reason, signed, requireApproval, timeouts, ...request } = input;
  return digestOf(request);
}

function objectsOf(plan: Plan): ObjectDiff[] {
  return kindOf(plan.type)?.objectDiffs?.(plan) ?? [];
}

function sizeOf(value: object): number {
  return Buffer.byteLength(JSON.stringify(value));
}
