/** A fleet's plan is reviewed as a whole: equal diffs are kept once, and one digest holds every cluster to its part. */
import { patched } from '@temporalio/workflow';
import { refused } from '../../api/endings.js';
import { cause } from '../../api/errors.js';
import { sizeOf } from '../../api/limits.js';
import { say } from '../../api/reasons.js';
import { advice, command, control, textOf } from '../../api/remedies.js';
import type { Ending } from '../../api/run.js';
import type { DiffRequest, MemberSurvey } from '../../fleet/state.js';
import { keyOfMember } from '../../fleet/state.js';
import { activities, refusedBy } from '../shell/calls.js';
import type { Fleet } from './fleet.js';
import type { Member } from './members.js';

/** The diffs are in the fleet's result, and pass through each continue-as-new. */
const DIFFS = { most: 200, size: 150_000 };
const AFTER_EARLIER_WORK = ['member/after-earlier-stages', 'member/after-management-cluster'];

export function diffRequestOf({ data, settings }: Fleet): DiffRequest | undefined {
  if (!settings.diff) return undefined;
  const { diffs = [] } = data;
  return { known: diffs.map(({ id }) => id), room: diffs.length < DIFFS.most ? DIFFS.size - sizeOf(diffs) : 0 };
}

/** Called once a plan has been taken in. */
export function noteForReview(fleet: Fleet, member: Member, { shape: id, diff }: MemberSurvey): void {
  member.shape = id;
  if (AFTER_EARLIER_WORK.includes(member.code ?? '')) member.plannedLater = true;
  // Several plans are made at once, and each has been offered all the room.
  const wanted = diffRequestOf(fleet);
  if (!wanted || !id || !diff || wanted.known.includes(id) || sizeOf(diff) > wanted.room) return;
  fleet.data.diffs = [...(fleet.data.diffs ?? []), { id, of: keyOfMember(member), ...diff }];
}

/** Follows the first plan of every cluster. `planned` is how a dry run ends. */
export async function sealPlan(fleet: Fleet, planned: Ending | undefined): Promise<Ending | undefined> {
  const { planDigest: expected, requestDigest } = fleet.settings;
  if (!requestDigest || !(planned || expected) || !patched('digest-of-a-fleet')) return planned;
  const rows = fleet.members.map((member) => {
    const { wave, identity = keyOfMember(member), state, digest, gets } = member;
    return [wave, identity, digest ?? (member.plannedLater ? String(gets) : state === 'upToDate')].join(' ');
  });
  const digest = await activities("Work out the plan's digest", 0).digestFleet(requestDigest, rows).catch(refusedBy);
  if (typeof digest !== 'string') return refused(digest.causes);
  fleet.data.digest = digest;
  if (expected && !digest.startsWith(expected)) {
    const text = say`The fleet's plan has the digest ${{ digest }}, not ${{ expected }}: the file, the clusters or the releases differ. That is also so once an earlier run has done a part of it.`;
    const remedy = advice`Nothing was changed. Review what is left with ${command`pawl fleet plan -f FILE --diff`}, and give its digest.`;
    return refused([cause('plan-digest/differs', text, remedy)]);
  }
  for (const member of expected ? fleet.members : []) {
    const { digest: reviewedDigest = '', shape: reviewedShape, upgrade, plannedLater } = member;
    if (!plannedLater)
      Object.assign(member, { reviewedDigest, reviewedShape, reviewedUpgrade: member.digest && upgrade });
    // The open run that it was to finish may have ended by its turn, and the same request would then start a new one.
    if (!member.digest) member.workflowId = undefined;
  }
  return planned;
}

/** What becomes of a cluster of a held fleet whose plan is no longer the one that was reviewed. */
export function unlessReviewed(fleet: Fleet, member: Member, found: MemberSurvey): Partial<Member> | undefined {
  const { reviewedDigest, reviewedShape } = member;
  // A plan without a digest only follows a run that is open already.
  if (reviewedDigest === undefined || found.state !== 'pending' || !found.digest) return undefined;
  if (found.digest === reviewedDigest) return undefined;
  // New providers write the same change in other API versions, so what was shown of it is all that can stay.
  const follows = fleet.members.some(
    (each) => each.changed && each.cluster === member.cluster && each.wave < member.wave && !each.name,
  );
  if (follows && found.shape && found.shape === reviewedShape) return undefined;
  const what = reviewedDigest
    ? 'Its plan is no longer the one that was reviewed'
    : 'It had no plan when the fleet was reviewed';
  const again = advice`${control('abort', fleet.view.run)}, plan again, and start with the new digest`;
  const reason = `${what}. Skip it, or: ${textOf(again)}.`;
  return { state: 'refused', code: 'plan-digest/member-differs', reason, changes: found.changes, shape: undefined };
}
