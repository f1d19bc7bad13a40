import { subjectOf, workloadOf } from '../../api/run.js';
import { dig, isJsonObject } from '../../lib/json.js';
import type { ScheduleView } from '../../service/runs/index.js';
import { table } from '../../terminal/output.js';
import { paragraphs } from '../../terminal/plan.js';
import { labelled } from '../render/run.js';

export function createdLines(view: ScheduleView): string[] {
  return [
    `Created the schedule "${view.name}"${view.paused ? ', paused' : ''}: ${view.type} on ${targetOf(view)}.`,
    `Input: ${inputText(view)}`,
    `Next:  ${nextText(view)}`,
  ];
}

export function listLines(schedules: ScheduleView[]): string[] {
  if (schedules.length === 0) return ['There are no schedules.'];
  const rows = schedules.map((view) => {
    const { name, type, when = '-', timeZone, paused, next, recent } = view;
    const last = recent[0] ? `${localTime(recent[0].at, view)} ${recent[0].state}` : '-';
    const due = next[0] ? localTime(next[0], view) : '-';
    return [name, type, targetOf(view), when, timeZone, paused ? 'paused' : due, last];
  });
  const warnings = schedules.flatMap(({ name, warnings }) => warnings.map((each) => `Warning: ${name}: ${each}`));
  return [...table([['NAME', 'TYPE', 'TARGET', 'WHEN', 'ZONE', 'NEXT', 'LAST'], ...rows]), ...warnings];
}

export function describeLines(view: ScheduleView): string[] {
  const { name, type, when, paused, note, recent, passedOver } = view;
  const facts = labelled({
    Schedule: name,
    State: `${paused ? 'paused' : 'active'}${note ? ` (${note})` : ''}`,
    Runs: `${type} on ${targetOf(view)}`,
    When: when && `${when} (${view.timeZone})`,
    Next: view.next.length > 0 ? nextText(view) + (paused ? ', once it is resumed' : '') : 'never',
    'Catch-up': view.catchUp,
    'Task queue': view.taskQueue,
    Input: inputText(view),
    Signed: isSigned(view) && 'yes',
    Skipped: passedOver.runOpen > 0 && `${passedOver.runOpen}, since a run was open`,
    Missed: passedOver.tooLate > 0 && `${passedOver.tooLate}, in an outage of Temporal`,
  });
  const rows = recent.map(({ at, state, workflowId }) => [localTime(at, view), state, workflowId]);
  return paragraphs(
    facts,
    rows.length > 0 ? table([['STARTED', 'STATE', 'WORKFLOW'], ...rows]) : ['It has started no run.'],
    view.warnings.map((each) => `Warning: ${each}`),
  );
}

export function isSigned({ input }: ScheduleView): boolean {
  return dig(input, 'signed', 'request') !== undefined;
}

/** Without its statement, which is long, and with which a reader could ask in the signer's name. */
function inputText({ input }: ScheduleView): string {
  return JSON.stringify(isJsonObject(input) ? { ...input, signed: undefined } : (input ?? null));
}

function nextText(view: ScheduleView): string {
  return `${view.next.map((time) => localTime(time, view)).join(', ')} (${view.timeZone})`;
}

function targetOf({ target, input }: ScheduleView): string {
  return subjectOf({ cluster: target, workload: workloadOf(input) }, '');
}

function localTime(time: string, { timeZone }: ScheduleView): string {
  return new Date(time).toLocaleString('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
}
