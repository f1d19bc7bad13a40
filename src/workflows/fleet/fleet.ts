import type { WorkerSettings } from '../../api/activities.js';
import type { Approval } from '../../api/approval.js';
import type { Blockage } from '../../api/errors.js';
import { type Journal, withEntry } from '../../api/fleet-record.js';
import { migrated } from '../../api/migration.js';
import type { Ending, Phase, RunView } from '../../api/run.js';
import type { FleetUpgrade } from '../../fleet/input.js';
import type { PlanDiff } from '../../fleet/state.js';
import {
  type ChildStatus,
  type FleetReport,
  type FleetSettings,
  fleetLabel,
  type WaveSettings,
} from '../../fleet/state.js';
import { grouped } from '../../lib/grouped.js';
import type { FixedVersion } from '../../upgrades/kind.js';
import { isScheduled, now, Shell, startingView, waitAtMost } from '../shell/shell.js';
import { nextActionsOf } from './advice.js';
import { describeCounts, isTroubled, type Member, type PackedMembers, pack, unpack } from './members.js';

/** What each of a member's texts may add up to across the fleet, so that the whole stays one payload. */
const TEXT_BUDGET = 200_000;
const LONGEST_TEXT = 1500;
const MOST_HALTS = 20;

/** What the plans of the clusters that are asked for the same have chosen. */
export interface ChosenVersions {
  versions: FixedVersion[];
  /** Providers that the request names and that no cluster planned so far has. */
  unseen?: string[];
}

export interface Wave extends WaveSettings {
  /** See `versionsKeptBy`. */
  chosen?: ChosenVersions;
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
  /** When the owner of one of its clusters first held that back. */
  putOffSince?: number;
  passed?: boolean;
}

interface FleetData extends WorkerSettings, ChosenVersions {
  view: RunView;
  settings?: FleetSettings;
  waves: Wave[];
  /** Kept here since they are known before the input is checked, and only to the first execution. */
  scheduled?: boolean;
  planOnly?: boolean;
  planned: boolean;
  /** The first wave of the stage that is under way. */
  stageAt?: number;
  /** How many runs on management clusters had changed them, and by when their workload clusters must have settled. */
  settling?: { after: number; by: number };
  paused: boolean;
  /** Each run is held to the plan that the fleet has seen. Not so up to release 0.2.0. */
  bindsPlans?: boolean;
  /** Why it is halted, in order. `view.blocked` has them as one. */
  halts?: Blockage[];
  digest?: string;
  diffs?: PlanDiff[];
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
export class Fleet extends Shell {
  readonly data: FleetData;
  readonly members: Member[];
  /** Why it must end, once someone has asked for that. */
  aborted: string | undefined;
  result: Required<Ending> | undefined;
  /** Members that are being planned or started, which no continue-as-new may cut short. */
  starting = 0;
  /** The latest that each member's run has said, until the fleet has taken it in. */
  readonly heard = new Map<Member, ChildStatus>();
  /** The members that are planned from the same reads, and have not been yet. */
  round: { id: string; left: Set<Member> } | undefined;
  /** Its record is being written. */
  recording = false;
  beforeWaiting: (() => void) | undefined;
  private byWave: Map<Wave, Member[]> | undefined;
  private revision = 0;
  private noticed = 0;

  constructor(input: unknown, carried?: CarriedFleet) {
    super();
    const { members, ...data } = migrated(carried) ?? { ...startOf(input), members: undefined };
    this.data = data;
    this.members = members ? unpack(members).map(migrated) : [];
  }

  get view(): RunView {
    return this.data.view;
  }

  protected get worker() {
    return this.data;
  }

  protected get onlyPlans() {
    return Boolean(this.data.planOnly);
  }

  nextActions() {
    return nextActionsOf(this.view, this.members);
  }

  protected summary() {
    return describeCounts(this.members);
  }

  get settings(): FleetSettings {
    if (!this.data.settings) throw new Error('The fleet has not been resolved.');
    return this.data.settings;
  }

  get wave(): Wave | undefined {
    return this.data.waves.find((wave) => !wave.passed);
  }

  membersOf(wave: Wave): Member[] {
    // The waves and their members are added at once, and stay.
    this.byWave ??= grouped(this.members, (member) => this.waveOf(member));
    return this.byWave.get(wave) ?? [];
  }

  waveOf(member: Member): Wave {
    return this.data.waves[member.wave] as Wave;
  }

  upgradeOf(wave: Wave): FleetUpgrade {
    return wave.upgrade ?? this.settings.upgrade;
  }

  chosenFor(member: Member): ChosenVersions {
    const keeper = this.data.waves[this.waveOf(member).versionsKeptBy ?? -1];
    if (!keeper) return this.data;
    keeper.chosen ??= { versions: [] };
    return keeper.chosen;
  }

  get allChosen(): ChosenVersions[] {
    return [...this.data.waves.flatMap(({ chosen }) => chosen ?? []), this.data];
  }

  get versions(): FleetReport['versions'] {
    const ofWaves = this.data.waves.flatMap(({ chosen, stage }) =>
      (chosen?.versions ?? []).map((each) => ({ ...each, ...(stage && { stage }) })),
    );
    return [...new Map([...ofWaves, ...this.data.versions].map((each) => [JSON.stringify(each), each])).values()];
  }

  /** For a workload cluster: its management cluster, where an earlier wave upgrades that. Of several, one in trouble. */
  managerOf({ cluster, name, wave }: Member): Member | undefined {
    const all = name ? this.members.filter((each) => each.cluster === cluster && !each.name && each.wave < wave) : [];
    return all.find(isTroubled) ?? all.at(-1);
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
    Object.assign(member, 'reason' in changes && { code: undefined, causes: undefined }, changes);
    const longest = Math.min(LONGEST_TEXT, Math.floor(TEXT_BUDGET / this.members.length));
    const cut = (text: string) => (text.length > longest ? `${text.slice(0, longest - 1).toWellFormed()}…` : text);
    member.installed &&= cut(member.installed);
    member.upgradedTo &&= cut(member.upgradedTo);
    member.reason &&= cut(member.reason);
    member.changes &&= cut(member.changes.join('\n')).split('\n');
    this.touch();
  }

  override get isQuiet(): boolean {
    return super.isQuiet && !this.recording;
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
    this.describe();
    this.beforeWaiting?.();
    await waitAtMost(Math.max(1, withinMs), () => this.hasNews);
  }

  /** Nothing more starts until an operator resumes. */
  halt(why: Blockage): void {
    this.halts = [...this.halts, why].slice(0, MOST_HALTS);
    this.data.remindedAt = undefined;
    this.touch();
  }

  get halts(): Blockage[] {
    const { blocked } = this.view;
    return blocked ? (this.data.halts ?? [blocked]) : [];
  }

  /** The first gives the code, and the last that has a remedy gives that. */
  set halts(halts: Blockage[]) {
    const [first] = halts;
    const cause = halts.map((each) => each.cause).join(' ');
    const { remedy, advice } = halts.findLast((each) => each.remedy) ?? {};
    const since = this.view.blocked?.since ?? now();
    this.data.halts = halts;
    this.view.blocked = first && { ...first, cause: cause.slice(0, 2 * LONGEST_TEXT), remedy, advice, since };
  }

  /** Unlike `setPhase`, it adds nothing to the history where the phase stays. */
  enter(phase: Phase): void {
    if (this.view.phase !== phase) this.setPhase(phase);
  }

  override setPhase(phase: Phase): void {
    this.data.unrecorded ||= this.view.phase !== phase;
    super.setPhase(phase);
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
