/** What an owner's window and freeze mean for a run. Pure. */
import type { Waiting } from '../api/activities.js';
import { reason, say, type Text } from '../api/reasons.js';
import { advice, command } from '../api/remedies.js';
import type { Check } from '../api/run.js';
import {
  type Closure,
  type MaintenanceWindow,
  OWNER_ANNOTATIONS,
  type OwnerRules,
  type WindowState,
} from '../api/window.js';
import { isPast } from '../kube/watch/look.js';
import { failure, finding, warning } from './checks.js';
import type { StepContext } from './operation.js';
import { waiting } from './step-result.js';
import { windowAt } from './window.js';
import { describeWindow } from './window-text.js';

const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;
/** Windows that have not met in a year of weeks, with both its changes of the clocks, never do. */
const SEARCHED_MS = 53 * WEEK_MS;
const SHORTEST_SLEEP_MS = 2000;

type Rule = keyof typeof OWNER_ANNOTATIONS;

/** When the run's own window and the owner's rules are open together. */
export function openTogether(
  own: MaintenanceWindow | undefined,
  rules: OwnerRules | undefined,
  now: number,
): WindowState {
  if (rules?.faults) return { open: false };
  const windows = [own, rules?.window].filter((each) => each !== undefined);
  for (let time = now, searchedMs = 0; searchedMs < SEARCHED_MS; ) {
    let next = rules && freezeAt(rules, time) ? Date.parse(rules.freeze?.until ?? '') : time;
    for (const window of windows) {
      const state = windowAt(window, next);
      if (!state.open && !state.opensAt) return state;
      if (!state.open) next = Date.parse(state.opensAt ?? '');
    }
    if (next === time) return time === now ? { open: true } : { open: false, opensAt: new Date(time).toISOString() };
    // A freeze or a blackout says nothing about whether the hours meet.
    searchedMs += Math.min(next - time, WEEK_MS);
    time = next;
  }
  return { open: false };
}

export function freezeAt({ freeze }: OwnerRules, now: number): OwnerRules['freeze'] {
  const hasBegun = !freeze?.from || Date.parse(freeze.from) <= now;
  return freeze && hasBegun && now < Date.parse(freeze.until) ? freeze : undefined;
}

/** Undefined where the owner's rules are open, whatever the run's own window is. */
export function closureOf(
  rules: OwnerRules | undefined,
  own: MaintenanceWindow | undefined,
  now: number,
): Closure | undefined {
  if (!rules || openTogether(undefined, rules, now).open) return undefined;
  const object = objectOf(rules);
  const [fault] = rules.faults ?? [];
  if (fault) {
    const text = say`someone to correct or remove ${{ annotation: OWNER_ANNOTATIONS[fault.rule] }} on ${{ object }}, which cannot be read. ${{ why: fault.why }}`;
    return reason(fault.rule === 'freeze' ? 'freeze/unreadable' : 'window/unreadable', text);
  }
  const state = openTogether(own, rules, now);
  const opensAt = state.open ? undefined : state.opensAt;
  const freeze = freezeAt(rules, now);
  if (freeze) {
    const text = say`the end of the freeze of ${{ object }} at ${{ until: freeze.until }} (${{ reason: freeze.reason }})`;
    return { ...reason('freeze/active', text), opensAt };
  }
  if (!opensAt) return reason('window/no-overlap', say`the window of ${{ object }}, which ${neverOpens(own)}`);
  const together = own ? " together with the run's own" : '';
  return {
    ...reason('window/owner-closed', say`the window of ${{ object }}, which opens${together} at ${{ opensAt }}`),
    opensAt,
  };
}

/** An annotation can change at any time. The longer that it has stood, the less often it is read. */
export function sleepFor({ opensAt }: Closure, waitedMs: number, now: number): number {
  // A history has room for only so many looks.
  const longestMs = Math.max(HOUR_MS, waitedMs / 100);
  const sleepMs = Math.min(Math.max(waitedMs / 8, SHORTEST_SLEEP_MS), longestMs);
  return Math.ceil(Math.max(1, Math.min(sleepMs, opensAt ? Date.parse(opensAt) - now : sleepMs)));
}

/** Asked before each write that starts a disruption. Undefined where it may be made. */
export function heldByOwner(
  { disruptive, window, heldSince }: Pick<StepContext<unknown>, 'disruptive' | 'window' | 'heldSince'>,
  rules: OwnerRules | undefined,
  now = Date.now(),
): Waiting | undefined {
  if (!disruptive) return undefined;
  const closure = closureOf(rules, window, now) ?? (heldSince ? ownClosure(window, now) : undefined);
  if (!closure) return undefined;
  // The step may go on to sleep on a group that is rolling, and must wake for the opening.
  isPast(Date.parse(closure.opensAt ?? ''), now);
  const askAgainInMs = sleepFor(closure, heldSince ? now - Date.parse(heldSince) : 0, now);
  return { ...waiting(closure.code, closure, { askAgainInMs }), held: true };
}

/** The run's own window was open when the step began, but that was before its owner held it up. */
function ownClosure(window: MaintenanceWindow | undefined, now: number): Closure | undefined {
  const state = openTogether(window, undefined, now);
  if (state.open) return undefined;
  const { opensAt } = state;
  if (!opensAt) return reason('window/never-opens', 'the maintenance window, which never opens again');
  return { ...reason('window/closed', say`the maintenance window, which opens at ${{ opensAt }}`), opensAt };
}

/** What a plan says of them. One that is only shown is not refused for a freeze, so that it can be reviewed meanwhile. */
export function checkOwnerRules(
  rules: OwnerRules | undefined,
  { window: own, planOnly }: { window?: MaintenanceWindow; planOnly?: boolean },
  now: number,
): Check[] {
  if (!rules) return [];
  const { freeze, window, faults } = rules;
  const object = objectOf(rules);
  if (faults) {
    return faults.map(({ rule, why }) =>
      failure(
        rule === 'freeze' ? 'freeze/unreadable' : 'window/unreadable',
        say`${{ annotation: OWNER_ANNOTATIONS[rule] }} on ${{ object }} cannot be read, so pawl cannot tell when it may be upgraded. ${{ why }}`,
        advice`Correct the annotation, or remove it: ${removal(rules, rule)}`,
      ),
    );
  }
  const checks: Check[] = [];
  if (freeze && freezeAt(rules, now)) {
    const remedy = advice`No run starts before then, unless its owner ends the freeze: ${removal(rules, 'freeze')}`;
    checks.push(finding(planOnly ? 'warn' : 'fail', 'freeze/active', describeFreeze(rules, freeze), remedy));
  } else if (freeze) {
    const text = say`${describeFreeze(rules, freeze)} A run that is not finished by then stops at a safe point.`;
    checks.push(warning('freeze/ahead', text));
  }
  if (!window) return checks;
  const state = openTogether(own, rules, now);
  const has = say`${{ object }} has the window ${{ window: describeWindow(window) }}`;
  if (!state.open && !state.opensAt) {
    const remedy = `Change ${own ? "the run's window, or " : ''}${OWNER_ANNOTATIONS.window} on the Cluster.`;
    return [...checks, failure('window/no-overlap', say`${has}, which ${neverOpens(own)}.`, remedy)];
  }
  const when = state.open ? 'A run can start now.' : say`A run can start at ${{ opensAt: state.opensAt }}.`;
  return [...checks, finding(state.open ? 'pass' : 'deferred', 'window/of-owner', say`${has}. ${when}`)];
}

export function describeFreeze(rules: OwnerRules, { from, until, reason }: NonNullable<OwnerRules['freeze']>) {
  const start = from ? say` from ${{ from }}` : '';
  return say`${{ object: objectOf(rules) }} is frozen${start} until ${{ until }} (${{ reason }}).`;
}

function neverOpens(own: MaintenanceWindow | undefined): Text {
  return own ? say`is never open together with the run's own, ${{ own: describeWindow(own) }}` : 'never opens again';
}

function objectOf({ namespace, name }: OwnerRules): string {
  return `Cluster ${namespace}/${name}`;
}

function removal({ namespace, name }: OwnerRules, rule: Rule) {
  return command`kubectl annotate clusters.cluster.x-k8s.io ${name} -n ${namespace} ${OWNER_ANNOTATIONS[rule]}-`;
}
