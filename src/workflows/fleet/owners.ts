/** Workload clusters whose owners have set a window or a freeze. They are no trouble, and take up no place. */
import { getExternalWorkflowHandle } from '@temporalio/workflow';
import { listed, type Reason, reason, say } from '../../api/reasons.js';
import { Message } from '../../api/run.js';
import type { Closure, MaintenanceWindow } from '../../api/window.js';
import { isLasting, PUT_OFF_CODES } from '../../fleet/child-status.js';
import type { MemberSurvey } from '../../fleet/state.js';
import { type ChildStatus, keyOfMember } from '../../fleet/state.js';
import { closedByOwner } from '../shell/window.js';
import type { Fleet, Wave } from './fleet.js';
import { isSettled, type Member, MOST_NAMED, namesOf } from './members.js';

/** So that a thousand clusters that wait are not each read every few seconds. */
const LOOK_EVERY_MS = 3000;

export const isLeftToOwner = ({ state, code }: Member) => state === 'skipped' && PUT_OFF_CODES.includes(code ?? '');
export const isPutOff = ({ state, lookAt = 0 }: Member) => state === 'pending' && lookAt > Date.now();

/** Reads the annotations of a cluster whose turn has come. True where it does not start now. */
export async function yieldToOwner(fleet: Fleet, member: Member): Promise<boolean> {
  const { cluster, namespace = '', name = '', taskQueue } = member;
  const wave = fleet.waveOf(member);
  const { type, window } = fleet.upgradeOf(wave);
  const waitedMs = Date.now() - (wave.putOffSince ?? Date.now());
  const about = { run: fleet.view.run, type, cluster, namespace, name, waitedMs };
  const closure = await closedByOwner({ ...about, window: window as MaintenanceWindow | undefined }, taskQueue);
  if (member.state !== 'running') return true;
  if (closure && PUT_OFF_CODES.includes(closure.code)) {
    putOff(fleet, member, closure, closure.waitMs);
    return true;
  }
  if (PUT_OFF_CODES.includes(member.code ?? '')) fleet.update(member, { reason: undefined, until: undefined });
  // The answer may have taken a minute.
  const isStopped = Boolean(fleet.aborted ?? fleet.view.blocked) || fleet.data.paused;
  if (isStopped) fleet.update(member, { state: 'pending' });
  return isStopped;
}

/**
 * For a cluster whose run says that it is held up. That may be an hour old, so the run is woken, and the fleet reads the
 * annotations itself. If they are open, it joins the run again.
 */
export function setAside(fleet: Fleet, member: Member, { run, code, reason }: ChildStatus): void {
  getExternalWorkflowHandle(member.workflowId ?? '')
    .signal(Message.recheck)
    .catch(() => {});
  // The run may end before the fleet has joined it.
  member.changed ||= !member.foreign;
  Object.assign(fleet.waveOf(member), { passed: false, fresh: true, soak: undefined });
  const unfollowed = {
    workflowId: undefined,
    foreign: undefined,
    owned: true,
    lookAt: Date.now() + LOOK_EVERY_MS,
  } as const;
  fleet.update(member, { ...unfollowed, state: 'pending', run, code, reason });
}

/** The wave waits for a window that opens soon. Any other cluster is left. */
function putOff(fleet: Fleet, member: Member, closure: Closure, waitMs = 0): void {
  const wave = fleet.waveOf(member);
  const { code, message, opensAt } = closure;
  wave.putOffSince ??= Date.now();
  const dueAt = Date.now() + Math.max(waitMs, LOOK_EVERY_MS * (fleet.membersOf(wave).filter(isPutOff).length + 1));
  const lookAt = opensAt ? Math.min(dueAt, Math.max(Date.parse(opensAt), Date.now() + 1000)) : dueAt;
  const state = isLasting(closure, Date.now()) ? 'skipped' : 'pending';
  fleet.update(member, {
    state,
    code,
    reason: heldBack(message),
    until: opensAt,
    lookAt,
    owned: true,
    awaited: undefined,
  });
}

/** Called once a plan has been taken in. Before its wave's turn a cluster is only marked: its freeze may end by then. */
export function heedOwner(fleet: Fleet, member: Member, { owner }: MemberSurvey): void {
  if (owner || member.owned) fleet.update(member, { owned: owner && true, until: undefined });
  const closure = owner?.closure;
  if (!closure || !PUT_OFF_CODES.includes(closure.code) || !['pending', 'refused'].includes(member.state)) return;
  const lasts = isLasting(closure, Date.now());
  if (member.state === 'refused' && !lasts) return;
  const { code, message, opensAt } = closure;
  if (fleet.waveOf(member).opened) putOff(fleet, member, closure);
  else {
    const text = `${heldBack(message)} ${member.reason ?? ''}`;
    fleet.update(member, {
      state: 'pending',
      ...(lasts && { workflowId: undefined }),
      code,
      reason: text.trim(),
      until: opensAt,
    });
  }
}

/** A canary wave that has tried nothing waits for those that it has left, since later waves count on it. */
export function keepCanaries(fleet: Fleet, wave: Wave): void {
  const members = wave.canary ? fleet.membersOf(wave) : [];
  const isAwaited = (member: Member) => member.awaited && isPutOff(member);
  const left = members.filter((member) => isLeftToOwner(member) || isAwaited(member));
  if (left.length === 0) return;
  const index = fleet.data.waves.indexOf(wave);
  const countsOnIt = (member: Member) =>
    member.wave > index && member.stage === wave.stage && member.state === 'pending';
  const isNeeded = !members.some(isSettled) && fleet.members.some(countsOnIt);
  for (const member of left.filter((each) => isNeeded === isLeftToOwner(each)))
    fleet.update(member, isNeeded ? { state: 'pending', awaited: true } : { state: 'skipped', awaited: undefined });
}

/** What a wave waits on that has only such clusters left, and for how long. */
export function awaitedOwners(members: Member[]): { reason: Reason; waitMs: number } {
  const waitMs = Math.min(...members.map(({ lookAt = 0 }) => lookAt)) - Date.now();
  const clusters = describeUntil(members);
  return members.every(({ awaited }) => awaited)
    ? {
        waitMs,
        reason: reason('fleet/canaries-frozen', say`the canaries, which their owners hold back: ${{ clusters }}`),
      }
    : { waitMs, reason: reason('fleet/owners-windows', say`the windows of ${{ clusters }}`) };
}

/** For the fleet's result. Empty where there is none. */
export function describeLeft(members: Member[], toBe = false): string {
  const left = members.filter((each) =>
    toBe ? each.state === 'pending' && each.code === 'freeze/active' : isLeftToOwner(each),
  );
  if (left.length === 0) return '';
  if (toBe) return ` Frozen, and left unless that ends before their turn: ${describeUntil(left)}.`;
  const open = left.filter(({ run }) => run);
  const runs = open.length > 0 ? ` These have an open run, which goes on by itself: ${namesOf(open)}.` : '';
  return ` Left to their owners: ${describeUntil(left)}. Start the fleet again after that.${runs}`;
}

function heldBack(awaited: string): string {
  return `Its owner holds it back: it cannot start before ${awaited}.`;
}

function describeUntil(members: Member[]): string {
  const each = members.map((member) => `${keyOfMember(member)} (until ${member.until ?? 'its annotations change'})`);
  return listed([...new Set(each)], MOST_NAMED);
}
