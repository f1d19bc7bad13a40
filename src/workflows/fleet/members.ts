import { listed, type Sentence, say } from '../../api/reasons.js';
import type { FleetUpgrade } from '../../fleet/input.js';
import {
  type Assigned,
  type ClusterRow,
  type FleetReport,
  keyOfMember,
  type MemberSurvey,
  TROUBLED,
} from '../../fleet/state.js';

export const MOST_NAMED = 5;

export interface Member
  extends Assigned,
    Omit<ClusterRow, 'cluster' | 'wave' | 'change' | 'diff'>,
    Pick<MemberSurvey, 'signals' | 'digest' | 'planMark' | 'rules' | 'alone'> {
  wave: number;
  /** Equal for plans that show the same but for names. */
  shape?: string;
  /** What its run is asked for, with exact versions. */
  upgrade?: FleetUpgrade;
  /** Absent on a pending member, it is planned again before it starts. */
  workflowId?: string;
  /** The run that is being followed is someone else's. */
  foreign?: boolean;
  /** This fleet has changed it. */
  changed?: boolean;
  blockedSince?: string;
  /** Its plan was refused for nothing but mistakes in the request. */
  mistaken?: true;
  /** Its run has been overtaken once, and it was planned again for that. */
  overtaken?: true;
  /** The same, for a run that found its cluster at the target or past it. */
  outrun?: true;
  /** Its run has been taken over. The fleet follows whoever has it, and starts no other until it is resumed. */
  displaced?: true;
  /** A run of it has been started, whatever came of that. */
  begun?: true;
  /** The fleet's record has been sent to its management cluster. */
  recorded?: true;
  /** The settled versions that its plan has, each as `NAME VERSION`. */
  gets?: string[];
  /** It is the first to get a version that no canary gets, and so counts as one. */
  extraCanary?: true;
  /** Its Cluster has a window or a freeze, which is read again before it starts. */
  owned?: true;
  /** Its owner holds it back, and it is not looked at again before then. */
  lookAt?: number;
  /** It would be left to its owner, were it not needed as a canary. */
  awaited?: true;
  /** It can be planned only after other work of this fleet. */
  plannedLater?: true;
  /** In a fleet that is held to a digest: what it had then. The digest is empty where it had no plan. */
  reviewedDigest?: string;
  reviewedShape?: string;
  reviewedUpgrade?: FleetUpgrade;
  /** As its first survey gave it. */
  identity?: string;
  /** Its plan is old or missing, and is made again before an approver is shown it. */
  stale?: true;
}

export const isTroubled = ({ state }: Member) => TROUBLED.includes(state);
/** It takes up one of its wave's places. A blocked one does not: it counts against the budget instead. */
export const isActive = ({ state }: Member) => state === 'running' || state === 'waiting';
export const isSettled = ({ state }: Member) => state === 'done' || state === 'upToDate';
/** One that has been looked at, and can be planned only after earlier stages, has a code. */
export const awaitsFirstPlan = ({ state, code }: Member) => state === 'unplanned' && !code;
export const hasOpenRun = (member: Member) => isActive(member) || member.state === 'blocked';

export function describeMember(member: Member): Sentence {
  const { stage, code, state, reason = '' } = member;
  return say`${{ cluster: keyOfMember(member), code }} (${{ state }}${stage ? say` in stage ${{ stage }}` : ''}): ${reason}`;
}

/** Such as `12 done, 3 up to date, 1 blocked`. */
export function describeCounts(members: Member[]): string {
  return Object.entries(countsOf(members))
    .map(([state, count]) => `${count} ${state === 'upToDate' ? 'up to date' : state}`)
    .join(', ');
}

export function namesOf(members: Member[], most = MOST_NAMED): string {
  return listed(keysOf(members), most);
}

/** Each cluster once, in however many stages it is. */
export function keysOf(members: Member[]): string[] {
  return [...new Set(members.map(keyOfMember))];
}

export function countsOf(members: Member[]): FleetReport['counts'] {
  const counts: FleetReport['counts'] = {};
  for (const { state } of members) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}

/** Members as rows of indices into one list of distinct values, since most of what they hold is the same. */
export interface PackedMembers {
  fields: string[];
  values: unknown[];
  rows: number[][];
}

export function pack(members: Member[]): PackedMembers {
  const fields = [...new Set(members.flatMap((member) => Object.keys(member)))];
  const indices = new Map<string, number>();
  const indexOf = (value: unknown) => {
    const json = JSON.stringify(value ?? null);
    if (!indices.has(json)) indices.set(json, indices.size);
    return indices.get(json) ?? 0;
  };
  const rows = members.map((member) => fields.map((field) => indexOf(Reflect.get(member, field))));
  return { fields, values: [...indices.keys()].map((json) => JSON.parse(json)), rows };
}

export function unpack({ fields, values, rows }: PackedMembers): Member[] {
  return rows.map((row) => Object.fromEntries(row.map((index, at) => [fields[at], values[index] ?? undefined])));
}
