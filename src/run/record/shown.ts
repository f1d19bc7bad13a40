/** The words in which a record is shown. A search finds it by each. The console's pages import this. */
import { describePerson, type Person } from '../../api/approval.js';
import { describeGate } from '../../api/gates.js';
import type { HistoryEntry } from '../../api/history.js';
import { subjectOf } from '../../api/run.js';

/** `awaitingApproval` becomes `awaiting approval`. */
export function inWords(name: string): string {
  return name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}

/** The same for every reader, such as `2026-03-01 09:30 UTC`. */
export function minuteOf(time: string): string {
  return time && `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;
}

export function describeDeed(person: Person, at: string | undefined): string {
  return describePerson(person) + (at ? `, ${minuteOf(at)}` : '');
}

/** Its approvals, then its controls. */
export function deedsOf({ approvals, controls }: HistoryEntry): { text: string; refused?: string }[] {
  return [
    ...approvals.map((each) => ({
      text: `approve${each.wave ? ` wave ${each.wave}` : ''}: ${describeDeed(each, each.at)}`,
    })),
    ...controls.map((each) => ({
      text: `${each.control}${each.clusters ? ` ${each.clusters}` : ''}: ${describeDeed(each, each.at)}`,
      refused: each.refused,
    })),
  ];
}

/** Those that are not simply one of its fields. */
export function wordingOf(entry: HistoryEntry): string[] {
  const { type, requester, requestedAt, gates, waivers, outcome = 'unfinished', endedAt = '' } = entry;
  return [
    ...[subjectOf(entry), inWords(type), describeDeed(requester, requestedAt), inWords(outcome), minuteOf(endedAt)],
    ...deedsOf(entry).map(({ text, refused }) => (refused ? `refused ${text}` : text)),
    ...gates.map(describeGate),
    ...waivers.map((each) => `waived ${each}`),
  ];
}
