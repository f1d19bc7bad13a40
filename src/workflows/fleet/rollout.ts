import { workflowInfo } from '@temporalio/workflow';
import { refused } from '../../api/endings.js';
import { reason, say } from '../../api/reasons.js';
import { advice, command, control, joined, textOf } from '../../api/remedies.js';
import type { Ending } from '../../api/run.js';
import type { MaintenanceWindow } from '../../api/window.js';
import { forEachRun } from '../../fleet/advice.js';
import { askForApproval, notApproved } from '../shell/approvals.js';
import { now } from '../shell/shell.js';
import { remind } from '../shell/view.js';
import { checkWindow, unlessOpen } from '../shell/window.js';
import { askNextGate, soakSome } from './after-wave.js';
import { fixPlansToApprove, needsApproval, withdrawApproval } from './approvals.js';
import { keepToBudget } from './budget.js';
import { follow, startMember } from './children.js';
import { markExtraCanaries } from './extra-canaries.js';
import type { Fleet, Wave } from './fleet.js';
import { describeCounts, describeMember, hasOpenRun, isActive, isTroubled, type Member, namesOf } from './members.js';
import { awaitedOwners, describeLeft, isPutOff, keepCanaries } from './owners.js';
import { planFirstOf, planSome } from './planning.js';
import { closeRecord, hasRecord, keepRecord } from './recorder.js';
import { rowOf } from './report.js';
import { toPlanFor } from './stages.js';

/** From here no run is started, and the workflow continues as new once those that work have ended. */
const LONG_HISTORY = { events: 2500, bytes: 2 << 20 };
/** Only weeks of reminders beside one endless run get this far. Runs are followed by id, so none is lost. */
const LONGEST_HISTORY_EVENTS = 9000;
const MOST_NOTIFIED = 5;

/**
 * Takes the fleet from its plan through its waves. Each move reads the state afresh.
 * Returns nothing where the workflow should continue as new.
 */
export async function rollOut(fleet: Fleet): Promise<Ending | undefined> {
  fleet.beforeWaiting = () => keepRecord(fleet);
  const end = (ending: Ending) => (hasRecord(fleet) ? closeRecord(fleet, ending) : ending);
  // Runs are open only after a continue-as-new.
  for (const member of fleet.members.filter(hasOpenRun)) void follow(fleet, member);
  for (;;) {
    fleet.catchUp();
    if (fleet.aborted) return end(stopped(fleet, fleet.aborted));
    const working = fleet.members.some(({ state }) => state === 'running');
    const overdue = workflowInfo().historyLength > LONGEST_HISTORY_EVENTS;
    if (historyIsLong() && fleet.starting === 0 && (!working || overdue)) {
      const quiet = fleet.awaitQuiet(() => fleet.aborted !== undefined);
      if (!quiet) return undefined;
      await quiet;
      continue;
    }
    const ending = await (fleet.data.planned ? advance(fleet) : planSome(fleet));
    if (ending) return end(ending);
  }
}

async function advance(fleet: Fleet): Promise<Ending | undefined> {
  const { view, wave } = fleet;
  // The whole stage is planned before its budget is judged, so that a halt names every cause.
  const unplanned = wave && !view.blocked && !fleet.data.paused ? toPlanFor(fleet, wave) : [];
  if (wave && unplanned.length > 0) {
    showWave(fleet, wave);
    fleet.enter('running');
    return void (await planFirstOf(fleet, unplanned));
  }
  if (wave) keepCanaries(fleet, wave);
  markExtraCanaries(fleet);
  keepToBudget(fleet);
  if (view.blocked) return awaitOperator(fleet, view.blocked.cause);
  if (!wave) return completed(fleet);
  if (fleet.data.paused) return pause(fleet);

  const members = fleet.membersOf(wave);
  showWave(fleet, wave);
  if (!wave.opened) open(fleet, wave, members);
  const pending = members.filter(({ state }) => state === 'pending');
  if (needsApproval(wave, pending)) return awaitApproval(fleet, wave, pending);
  const active = members.filter(isActive);
  // A retry may have gone back to an earlier wave while a later one still has runs.
  const places = historyIsLong() ? 0 : wave.concurrency - fleet.members.filter(isActive).length;
  const isTrying = [...pending, ...active].some(({ extraCanary }) => extraCanary);
  const due = isTrying ? pending.filter(({ extraCanary }) => extraCanary) : pending;
  const next = freeToStart(
    fleet,
    due.filter((member) => !isPutOff(member)),
  );
  if (next.length > 0 && places > 0) return startSome(fleet, wave, next.slice(0, places));

  const awaited = due.some(isPutOff) ? awaitedOwners(due.filter(isPutOff)) : undefined;
  if (awaited && !fleet.members.some(isActive)) {
    fleet.enter('waitingForWindow');
    fleet.waitOn(awaited.reason);
    return void (await fleet.news(awaited.waitMs));
  }
  fleet.enter('running');
  // What the gates have said so far was about the wave before this change.
  if (wave.fresh) wave.gating = undefined;
  if (pending.length + active.length === 0)
    await (wave.gating ? askNextGate(fleet, wave, wave.gating) : soakSome(fleet, wave));
  else {
    fleet.waitOn(runsOf(fleet.members.filter(isActive)));
    await fleet.news(awaited?.waitMs);
  }
  return undefined;
}

function showWave({ view }: Fleet, { name }: Wave): void {
  if (view.step?.id !== name) view.step = { id: name, title: `Wave ${name}`, since: now() };
}

/**
 * A management cluster that manages itself goes after its other clusters, and alone: its rollout drains their
 * controllers. Beside a run that is blocked, it is the lock that refuses.
 */
function freeToStart({ members }: Fleet, due: Member[]): Member[] {
  const active = members.filter(isActive);
  const clustersOf = (some: Member[]) => new Set(some.map(({ cluster }) => cluster));
  const rolling = clustersOf(active.filter(({ alone }) => alone));
  const busy = clustersOf([...active, ...due.filter(({ alone }) => !alone)]);
  return due.filter(({ cluster, alone }) => !(alone ? busy : rolling).has(cluster));
}

function open(fleet: Fleet, wave: Wave, members: Member[]): void {
  wave.opened = true;
  fleet.data.unrecorded = true;
  // What stood in the way of the plan may be gone by now.
  for (const member of members.filter(isTroubled)) fleet.update(member, { state: 'pending' });
  for (const member of members.filter(({ state }) => state === 'pending')) {
    if (member.wave > (fleet.data.stageAt ?? 0) || !member.workflowId) member.stale = true;
    // Other providers may call for another plan.
    const manager = fleet.managerOf(member);
    if (member.digest && manager?.changed && manager.stage === member.stage) member.workflowId = undefined;
  }
}

/** The fleet keeps the window itself: a child that waited for it would still begin after a halt or an abort. */
async function startSome(fleet: Fleet, wave: Wave, members: Member[]): Promise<undefined> {
  const window = fleet.upgradeOf(wave).window as MaintenanceWindow | undefined;
  const closed = window && unlessOpen(await checkWindow(window));
  if (fleet.hasNews) return undefined;
  if (closed) {
    fleet.enter('waitingForWindow');
    fleet.waitOn(closed.reason);
    await fleet.news(closed.waitMs);
  } else {
    fleet.enter('running');
    for (const member of members) void startMember(fleet, member);
  }
  return undefined;
}

async function awaitApproval(fleet: Fleet, wave: Wave, pending: Member[]): Promise<Ending | undefined> {
  const { approvalMs } = fleet.settings;
  if (wave.approved) withdrawApproval(wave, pending);
  const stale = pending.filter((member) => member.stale);
  if (stale.length > 0 && fleet.data.bindsPlans) {
    fleet.enter('running');
    return void (await planFirstOf(fleet, stale));
  }
  // Each time, since a cluster that is skipped meanwhile must drop out of what is signed.
  fixPlansToApprove(fleet, wave, pending);
  if (fleet.view.phase !== 'awaitingApproval') {
    const changes = pending[0]?.changes ? ` The first: ${pending[0].changes.join('; ')}` : '';
    askForApproval(fleet, `Wave ${wave.name} would upgrade ${namesOf(pending)}.${changes}`, pending);
  }
  const leftMs = Date.parse(fleet.view.since) + approvalMs - Date.now();
  if (leftMs > 0) return void (await fleet.news(leftMs));
  const cause = notApproved(fleet.view, `wave ${wave.name}`, approvalMs);
  const begun = fleet.members.some((member) => member.changed || member.run);
  return begun ? stopped(fleet, cause.message) : refused([cause]);
}

async function awaitOperator(fleet: Fleet, cause: string): Promise<undefined> {
  fleet.waitOn(undefined);
  fleet.enter('blocked');
  const untilReminderMs = remind(fleet.data, fleet.data.remindMs, Date.now(), () => {
    const details = fleet.members.filter(isTroubled).slice(0, MOST_NOTIFIED).map(describeMember);
    void fleet.notify('blocked', [cause, ...details.map(({ message }) => message)].join('\n'));
  });
  await fleet.news(untilReminderMs);
  return undefined;
}

async function pause(fleet: Fleet): Promise<undefined> {
  const working = fleet.members.filter(({ state }) => state === 'running');
  fleet.view.pending = working.length > 0 ? 'pause' : undefined;
  fleet.waitOn(working.length > 0 ? runsOf(working) : undefined);
  fleet.enter(working.length > 0 ? 'running' : 'paused');
  await fleet.news();
  return undefined;
}

function completed(fleet: Fleet): Ending {
  const { members } = fleet;
  const troubled = members.filter(isTroubled);
  const left = troubled.length > 0 ? ` Within the failure budget, but not done: ${namesOf(troubled)}.` : '';
  return {
    outcome: 'done',
    message: `Every wave has ended: ${describeCounts(members)}.${left}${describeLeft(members)}`,
  };
}

function stopped(fleet: Fleet, why: string): Ending {
  const { members } = fleet;
  const open = members.filter((member) => hasOpenRun(member) && member.workflowId);
  const working = open.filter(({ state }) => state === 'running');
  const left = working.length > 0 ? ` These runs go on by themselves: ${namesOf(working)}.` : '';
  const halted = open.filter(({ state }) => state !== 'running').map((member) => rowOf(fleet, member));
  const remedies = forEachRun(halted, fleet.view.run, ({ cluster, state, run = '' }) =>
    state === 'blocked'
      ? advice`${cluster} stays blocked: ${control('resume', run)}, or see other ways out: ${command`pawl status ${run}`}`
      : advice`${cluster} still waits. See for what: ${command`pawl status ${run}`}`,
  );
  const message = textOf(joined([`${why} Clusters: ${describeCounts(members)}.${left}`, remedies], '\n'));
  return { outcome: 'aborted', message };
}

function runsOf(members: Member[]) {
  return reason('fleet/runs-open', say`${{ clusters: namesOf(members), count: members.length }}`);
}

function historyIsLong(): boolean {
  const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
  return continueAsNewSuggested || historyLength > LONG_HISTORY.events || historySize > LONG_HISTORY.bytes;
}
