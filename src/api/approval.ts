/** Who has asked and approved, and whether that is enough. Pure, so that workflows and workers judge alike. */

export interface Person {
  name?: string;
  /** The console has signed for this person's login. Otherwise `name` is only what the caller said. */
  verified: boolean;
  /** The identity provider's id, which outlasts a change of name. */
  subject?: string;
  /** Only one that the identity provider has verified. */
  email?: string;
  groups?: string[];
}

export interface Approval extends Person {
  at: string;
  /** What the console signed. Anyone with its public key can check it again. */
  statement?: string;
  /** In a fleet's record. */
  wave?: string;
}

/** A control that a run has accepted. Its `statement` is checked when the record is written, so it never waits for that. */
export interface ControlEntry {
  control: string;
  at: string;
  by?: string;
  statement?: string;
  /** Why an abort or a rollback was not carried out after all. */
  refused?: string;
  /** Those that a fleet's `skip` has left out. */
  clusters?: string;
}

export interface ApprovalRule {
  count: number;
  groups?: string[];
  notRequester: boolean;
}

/** A wave's statement covers its clusters' plans in parts of this size, so that each run need be given only its own part. */
export const PLANS_PER_PART = 32;

export function partsOf(plans: string[]): string[][] {
  return Array.from({ length: Math.ceil(plans.length / PLANS_PER_PART) }, (_, index) =>
    plans.slice(index * PLANS_PER_PART, (index + 1) * PLANS_PER_PART),
  );
}

/** A role for an address goes to every account that has it, such as one for each of Dex's connectors. */
export function isSame(one: Person, other: Person): boolean {
  return one.subject === other.subject || (one.email !== undefined && one.email === other.email);
}

function counts({ groups, notRequester }: ApprovalRule, person: Person, requester: Person | undefined): boolean {
  const isMember = !groups || groups.some((group) => person.groups?.includes(group));
  const isAnother = !notRequester || (requester?.verified === true && !isSame(requester, person));
  return person.verified && isMember && isAnother;
}

function missingFor(rule: ApprovalRule, approvals: Person[], requester: Person | undefined): number {
  const counted = approvals.filter((each) => counts(rule, each, requester));
  const people = counted.filter((each, index) => counted.findIndex((other) => isSame(other, each)) === index);
  return rule.count - people.length;
}

/** Such as `1 more approval from sre or security, other than the requester`. Undefined once every rule is met. */
export function shortfallOf(rules: ApprovalRule[], approvals: Person[], requester?: Person): string | undefined {
  const lacking = rules.flatMap((rule) => {
    const missing = missingFor(rule, approvals, requester);
    if (missing <= 0) return [];
    const from = rule.groups ? ` from ${rule.groups.join(' or ')}` : '';
    const more = missing < rule.count ? ' more' : '';
    return `${missing}${more} approval${missing > 1 ? 's' : ''}${from}${rule.notRequester ? ', not by the requester' : ''}`;
  });
  return lacking.length > 0 ? lacking.join('; and ') : undefined;
}

/** Why this person's approval would bring the run no nearer. */
export function whyNotCounted(
  rules: ApprovalRule[],
  approvals: Person[],
  requester: Person | undefined,
  person: Person,
): string | undefined {
  const helps = (rule: ApprovalRule) =>
    missingFor(rule, [...approvals, person], requester) < missingFor(rule, approvals, requester) &&
    missingFor(rule, approvals, requester) > 0;
  if (rules.length === 0 || rules.some(helps)) return undefined;
  const needs = `It needs ${shortfallOf(rules, approvals, requester)}.`;
  if (!person.verified) return `The approval is not signed. ${needs} Approve in the console, or after \`pawl login\`.`;
  if (approvals.some((each) => isSame(each, person))) return `${person.name} has approved already. ${needs}`;
  const isOwn = requester && isSame(requester, person) && rules.some(({ notRequester }) => notRequester);
  return `${person.name} ${isOwn ? 'asked for this run' : 'is in none of the groups that may approve it'}. ${needs}`;
}

export function describePerson({ name = 'someone', verified }: Person): string {
  return verified ? name : `${name} (unverified)`;
}

/** For `approvedBy`. */
export function namesOfPeople(people: Person[]): string | undefined {
  return (
    people
      .flatMap(({ name }) => name ?? [])
      .join(', ')
      .slice(0, 200) || undefined
  );
}
