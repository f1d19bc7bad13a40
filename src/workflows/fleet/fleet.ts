import { allHandlersFinished, setCurrentDetails } from '@temporalio/workflow';
import type { Approval } from '../../api/approval.js';
import { type Journal, withEntry } from '../../api/fleet-record.js';
import { migrated } from '../../api/migration.js';
import { nextOf, type Phase, type RunNotice } from '../../api/run.js';
import type { FleetUpgrade } from '../../fleet/input.js';
import {
  type FleetSettings,
  type FleetStatus,
  fleetLabel,
  type Resolution,
  type WaveSettings,
  type WorkerTraits,
} from '../../fleet/state.js';
import { inTermsOfFile } from '../../fleet/wording.js';
import { isScheduled } from '../run/audience.js';
import { sendNotice } from '../run/notices.js';
import { type BareView, listPhase, now, startingView, waitAtMost } from '../run/shell.js';
import { describeFleet, nextActionsOf } from './advice.js';
import { type Member, type PackedMembers, pack, unpack } from './members.js';

/** What each of a member's texts may add up to across the fleet, so that the whole stays one payload. */
const TEXT_BUDGET = 200_000;
const LONGEST_TEXT = 1500;

/** What the plans of the clusters that are asked for the same have settled. */
export interface Settlement {
  versions: Resolution[];
  /** Providers that the request names and that no cluster planned so far has. */
  unseen?: string[];
}

export interface Wave extends WaveSettings {
  /** See `versionsKeptBy`. */
  settlement?: Settlement;
  approved?: boolean;
  /** The `planMark`s that its approvers are asked about. */
  plans?: string[];
  approvals?: Approval[];
  /** Its turn has come. */
  opened?: boolean;
  /** One of its clusters has changed since it last soaked. */
  fresh?: boolean;
  soak?: { until: number; nextAt: number; checked: number };
  /** It has soaked, and this many of its gates have passed since. */
  gating?: { passed: number; cursor?: string; resumedFrom?: string };
  gateRounds?: number;
  passed?: boolean;
}

interface FleetData extends WorkerTraits, Settlement {
  view: BareView;
  settings?: FleetSettings;
  waves: Wave[];
  /** Kept here since they are known before the input is checked, and only to the first execution. */
  scheduled?: boolean;
  planOnly?: boolean;
  planned: boolean;
  paused: boolean;
  /** Each run is held to the plan that the fleet has seen. Not so up to release 0.2.0. */
  bindsPlans?: boolean;
  /** How the cause of a halt begins, where clusters in trouble brought it about. */
  excess?: string;
  journal?: Journal;
  /** Its record lacks something. */
  unrecorded?: boolean;
  /** When the last notification of a halt went out. */
  remindedAt?: number;
}

export interface CarriedFleet extends FleetData {
  members: PackedMembers;
}

/** One fleet run's state. */
export class Fleet {
  readonly data: FleetData;
  readonly members: Member[];
  /** Why it must end, once someone has asked for that. */
  aborted: string | undefined;
  result: FleetStatus['result'];
  /** Its record is being written. */
  recording = false;
  beforeWaiting: (() => void) | undefined;
  private revision = 0;
  private noticed = 0;
  private sending = 0;

  constructor(input: unknown, carried?: CarriedFleet) {
    const { members, ...data } = migrated(carried) ?? { ...startOf(input), members: undefined };
    this.data = data;
    this.members = members ? unpack(members).map(migrated) : [];
  }

  get view(): FleetData['view'] {
    return this.data.view;
  }

  get settings(): FleetSettings {
    if (!this.data.settings) throw new Error('The fleet has not been resolved.');
    return this.data.settings;
  }

  get wave(): Wave | undefined {
    return this.data.waves.find((wave) => !wave.passed);
  }

  membersOf(wave: Wave): Member[] {
    const index = this.data.waves.indexOf(wave);
    return this.members.filter((member) => member.wave === index);
  }

  waveOf(member: Member): Wave {
    return this.data.waves[member.wave] as Wave;
  }

  upgradeOf(wave: Wave): FleetUpgrade {
    return wave.upgrade ?? this.settings.upgrade;
  }

  settlementOf(member: Member): Settlement {
    const keeper = this.data.waves[this.waveOf(member).versionsKeptBy ?? -1];
    if (!keeper) return this.data;
    keeper.settlement ??= { versions: [] };
    return keeper.settlement;
  }

  get settlements(): Settlement[] {
    return [...this.data.waves.flatMap(({ settlement }) => settlement ?? []), this.data];
  }

  get versions(): Resolution[] {
    return this.settlements.flatMap(({ versions }) => versions);
  }

  /** For a workload cluster: its management cluster, where an earlier wave upgrades that. */
  managerOf({ cluster, name, wave }: Member): Member | undefined {
    return name ? this.members.find((each) => each.cluster === cluster && !each.name && each.wave < wave) : undefined;
  }

  get journal(): Journal {
    return this.data.journal ?? { approvals: [], controls: [], gates: [] };
  }

  note<Kind extends keyof Journal>(kind: Kind, entry: Journal[Kind][number]): void {
    this.data.journal = { ...this.journal, [kind]: withEntry<object>(this.journal[kind], entry) };
    this.data.unrecorded = true;
  }

  carried(): CarriedFleet {
    return { ...this.data, members: pack(this.members) };
  }

  update(member: Member, changes: Partial<Member>): void {
    Object.assign(member, 'reason' in changes && { code: undefined }, changes);
    if (changes.reason) member.reason = inTermsOfFile(changes.reason, this.upgradeOf(this.waveOf(member)).type);
    const longest = Math.min(LONGEST_TEXT, Math.floor(TEXT_BUDGET / this.members.length));
    const cut = (text: string) => (text.length > longest ? `${text.slice(0, longest - 1).toWellFormed()}…` : text);
    member.installed &&= cut(member.installed);
    member.reason &&= cut(member.reason);
    member.changes &&= cut(member.changes.join('\n')).split('\n');
    this.touch();
  }

  /** No control awaits its answer and no notice or record is on its way, which a continue-as-new would drop. */
  get isQuiet(): boolean {
    return allHandlersFinished() && this.sending === 0 && !this.recording;
  }

  /** Wakes the rollout. */
  touch(): void {
    this.revision++;
  }

  /** Whether anything has happened since `catchUp`. */
  get hasNews(): boolean {
    return this.revision !== this.noticed;
  }

  catchUp(): void {
    this.noticed = this.revision;
  }

  async news(withinMs = Number.POSITIVE_INFINITY): Promise<void> {
    setCurrentDetails(describeFleet(this));
    this.beforeWaiting?.();
    await waitAtMost(Math.max(1, withinMs), () => this.hasNews);
  }

  /** Nothing more starts until an operator resumes. */
  halt(cause: string, remedy?: string): void {
    const earlier = this.view.blocked;
    this.view.blocked = {
      cause: earlier ? `${earlier.cause} ${cause}`.slice(0, 2 * LONGEST_TEXT) : cause,
      remedy: remedy ?? earlier?.remedy,
      since: earlier?.since ?? now(),
    };
    this.data.remindedAt = undefined;
    this.touch();
  }

  waitOn(on: string | undefined): void {
    const { waiting } = this.view;
    this.view.waiting = on === undefined ? undefined : { on, since: waiting?.on === on ? waiting.since : now() };
  }

  enter(phase: Phase): void {
    if (this.view.phase === phase) return;
    this.setPhase(phase);
    this.data.unrecorded = true;
  }

  setPhase(phase: Phase): void {
    if (this.view.phase !== phase) Object.assign(this.view, { phase, since: now() });
    listPhase(this.view, this.data.searchAttributes);
    setCurrentDetails(describeFleet(this));
  }

  finish(result: NonNullable<FleetStatus['result']>): void {
    this.result = result;
    Object.assign(this.view, { outcome: result.outcome, waiting: undefined, pending: undefined, blocked: undefined });
    this.setPhase('finished');
  }

  async notify(event: RunNotice['event'], message: string, more: Partial<RunNotice> = {}): Promise<void> {
    if (this.data.remindMs === undefined) return;
    const { run, cluster, workflowId } = this.view;
    this.sending++;
    await sendNotice({
      event,
      run,
      type: 'upgradeFleet',
      cluster,
      workflowId,
      message,
      ...nextOf(nextActionsOf(this)),
      ...more,
    });
    this.sending--;
  }
}

function startOf(input: unknown): FleetData {
  const { name, planOnly } = (input ?? {}) as Record<string, unknown>;
  return {
    view: startingView('fleet', fleetLabel(name)),
    scheduled: isScheduled(),
    planOnly: planOnly === true,
    waves: [],
    versions: [],
    planned: false,
    paused: false,
    searchAttributes: [],
  };
}
