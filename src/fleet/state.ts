/** What a fleet run shows, and what its workflow and activities say to each other. Workflow code may import it. */

import type { Refused, StepCall, StepResult, WorkerSettings } from '../api/activities.js';
import type { ApprovalRule } from '../api/approval.js';
import type { Cause } from '../api/errors.js';
import type { ObjectDiff, RunResult, RunStatus, RunType, RunView } from '../api/run.js';
import type { Closure } from '../api/window.js';
import type { Round } from '../run/plan/shared-reads.js';
import type { FixedVersion } from '../upgrades/kind.js';
import type { FleetUpgrade } from './input.js';

/** A fleet answers these besides `status`, `pause`, `resume`, `approve` and `abort`. */
export const FleetMessage = {
  /** A query. It takes `{offset}` and gives a `ClusterPage`. */
  clusters: 'clusters',
  /** An update. It takes `{clusters, by}`. */
  skip: 'skip',
  /** A signal, which a run that the fleet follows sends when it changes. It takes a `RunNews`. */
  runChanged: 'runChanged',
} as const;

/** The states in which a cluster's run can put it. */
export const RUN_STATES = ['running', 'waiting', 'blocked', 'done', 'upToDate', 'failed'] as const;

export type MemberState = ChildStatus['state'] | 'unplanned' | 'pending' | 'skipped' | 'refused' | 'unhealthy';

/** The states that count against the failure budget. */
export const TROUBLED: readonly MemberState[] = ['refused', 'blocked', 'failed', 'unhealthy'];

/** What an approver must see of a plan. However large the fleet, these are never cut. */
export interface Risks {
  pointOfNoReturn?: string;
  /** The checks that its run may pass over. */
  waivers?: string[];
}

export function risksOf(plans: Risks[]): { pointsOfNoReturn: string[]; waivers: string[] } {
  return {
    pointsOfNoReturn: [...new Set(plans.flatMap(({ pointOfNoReturn }) => pointOfNoReturn ?? []))],
    waivers: [...new Set(plans.flatMap(({ waivers }) => waivers ?? []))],
  };
}

export interface ClusterRow extends Risks {
  /** For a workload cluster: `CLUSTER/NAMESPACE/NAME`. */
  cluster: string;
  /** In a fleet with stages, which has a row for each stage that a cluster is in. */
  stage?: string;
  /** With stages: `STAGE/WAVE`. */
  wave: string;
  state: MemberState;
  /** As the plan found it. */
  installed?: string;
  /** The same once its run has finished. */
  upgradedTo?: string;
  change?: string;
  /** The same, a line each. */
  changes?: string[];
  /** Why it is in this state, or what to know about it. */
  reason?: string;
  /** The code of `reason`. */
  code?: string;
  /** `reason` as data, for the first few clusters whose plans are refused. */
  causes?: Cause[];
  run?: string;
  /** Of a run that is working. The fleet learns `run` only when that blocks, waits or ends. */
  workflowId?: string;
  /** The `id` of its entry in `diffs`, where those were asked for. */
  diff?: string;
  /** When its owner's window or freeze lets it start. */
  until?: string;
}

export interface ClusterPage {
  clusters: ClusterRow[];
  /** Where the next page begins, if there is one. */
  nextOffset?: number;
}

export interface FleetReport extends ClusterPage {
  type: 'upgradeFleet';
  versions: (FixedVersion & { stage?: string })[];
  /** Of the rows. */
  counts: Partial<Record<MemberState, number>>;
  failureBudget: number;
  /** Of a dry run's plan, or of one that was compared with `planDigest`. */
  digest?: string;
}

export interface FleetResult extends Omit<RunResult, 'type' | 'plan'>, FleetReport {
  diffs?: PlanDiff[];
}

export interface FleetStatus extends Omit<RunStatus, 'type' | 'plan' | 'result'>, FleetReport {
  result?: Pick<RunResult, 'outcome' | 'message' | 'causes'>;
  waves: (Pick<WaveSettings, 'name' | 'stage' | 'canary' | 'soakMs' | 'gates'> & {
    type: RunType;
    soakUntil?: string;
  })[];
  planOnly?: boolean;
  /** While a wave awaits approval: what a statement has to name of its clusters' plans. */
  plans?: string[];
  /** And the management clusters on which an approver needs that role. */
  toApprove?: string[];
  /** Its input's `planDigest`. */
  heldTo?: string;
}

export type Status = RunStatus | FleetStatus;

export function isFleet(status: Status): status is FleetStatus {
  return status.type === 'upgradeFleet';
}

/** A cluster of the worker's, or one workload cluster that it manages. */
export interface Address {
  cluster: string;
  namespace?: string;
  name?: string;
  taskQueue?: string;
}

export function keyOfMember({ cluster, namespace, name }: Address): string {
  return name ? `${cluster}/${namespace}/${name}` : cluster;
}

/** Such as `cluster-api v1.13.5, cert-manager v1.21.1`, and with stages those of each after its name. */
export function describeVersions(versions: FleetReport['versions']): string {
  const ofStage = (stage: string | undefined) =>
    versions.flatMap((each) => (each.stage === stage ? `${each.name} ${each.version}` : [])).join(', ');
  const stages = [...new Set(versions.map(({ stage }) => stage))];
  return stages.map((stage) => (stage ? `${stage}: ${ofStage(stage)}` : ofStage(stage))).join('; ');
}

export function fleetLabel(name: unknown): string {
  return typeof name === 'string' ? `fleet:${name.slice(0, 63)}` : 'fleet';
}

export interface WaveSettings {
  name: string;
  stage?: string;
  canary: boolean;
  concurrency: number;
  soakMs: number;
  /** Asked after the soak. */
  gates?: string[];
  requireApproval: boolean;
  /** Where it differs from the fleet's, if only in its window. */
  upgrade?: FleetUpgrade;
  /** The first wave of its stage that asks for the same, and so keeps the versions for both. Absent where the fleet keeps them. */
  versionsKeptBy?: number;
}

/** A fleet's input, with defaults filled in and in plain units. */
export interface FleetSettings extends Pick<RunView, 'requestedBy' | 'requester' | 'reason'> {
  upgrade: FleetUpgrade;
  failureBudget: number;
  planOnly: boolean;
  /** What the requester has signed, for the record. Absent where it is too large for that. */
  signedInput?: Record<string, unknown>;
  approvalMs: number;
  workerMs: number;
  planDigest?: string;
  diff?: boolean;
  /** The input's part in the plan's digest. */
  requestDigest?: string;
}

/** `selected`: the labels of its Cluster put it into the wave. */
export type Assigned = Address & { selected?: true };

export interface ResolvedFleet {
  settings: FleetSettings;
  waves: (WaveSettings & { members: Assigned[] })[];
  /** The waves still lack the workload clusters that this will find. */
  search?: { selectors: WorkloadSelector[]; clusters: Address[] };
}

export interface WorkloadSelector extends Pick<Address, 'namespace' | 'name'> {
  wave: string;
  type: RunType;
  labels: Record<string, string>;
}

export interface SearchRequest {
  run: string;
  clusters: string[];
  selectors: WorkloadSelector[];
}

/** `selectors` are the indices of those that it matches. */
export type FoundWorkload = [cluster: string, namespace: string, name: string, ...selectors: number[]];

/** All that are found pass through one payload, also those that `limit` or `except` then leaves out. */
export const MOST_FOUND = 5000;

export interface SearchAnswer {
  found: FoundWorkload[];
  faults: { cluster: string; reason: string }[];
}

export type ResolveAnswer = WorkerSettings & (({ kind: 'resolved' } & ResolvedFleet) | Refused);

/** What changes in clusters whose plans are equal but for names. It has those of the cluster `of`. */
export interface PlanDiff {
  id: string;
  of: string;
  changes: string[];
  pointOfNoReturn?: string;
  objects: ObjectDiff[];
  /** How many more objects there was no room for. */
  omitted?: number;
}

/** `known` are the ids of the diffs that the fleet has, and `room` is in bytes. */
export interface DiffRequest {
  known: string[];
  room: number;
}

export interface SurveyRequest {
  run: string;
  address: Address;
  upgrade: FleetUpgrade;
  versions: FixedVersion[];
  /** The fleet is to be carried out, and it is not known who asks. */
  anonymous?: boolean;
  /** Its fleet has stages, so a run that is open on the cluster may be that of a later one. */
  staged?: true;
  ahead?: WorkAhead;
  /** For a management cluster: its workload clusters that have not passed an earlier stage, each as `NAMESPACE/NAME`. */
  leftBehind?: string[];
  /** Its run has been taken over, and the fleet must not take it back. */
  displaced?: true;
  /** Its providers have just been upgraded, so it may take until this time to settle. */
  settleBy?: number;
  round?: Round | undefined;
  diff?: DiffRequest;
}

/** What earlier stages have yet to change, with the versions that they bring as far as those are known. */
export interface WorkAhead {
  /** The cluster itself. */
  own?: FixedVersion[];
  /** A workload cluster's management cluster. */
  management?: FixedVersion[];
  /** A management cluster's workload clusters. */
  workloads?: boolean;
  /** Perhaps the Kubernetes on which a management cluster runs. */
  host?: boolean;
}

export type MemberSurvey = {
  installed?: string;
  upgradedTo?: string;
  note?: string;
  /** Versions that this cluster is the first to need. */
  resolved?: FixedVersion[];
  /** Every version that its run is asked for. */
  gets?: FixedVersion[];
  /** Providers that the request names and this cluster lacks. */
  lacks?: string[];
  /** Absent in a history of release 0.1.0, which has a `watchRun` for every run, and so must replay with one. */
  signals?: true;
  /** Differs for a cluster that was deleted and made again. It and `digest` are absent up to release 0.2.0. */
  identity?: string;
  /** The start of the plan's digest. Its run is refused with any other. */
  digest?: string;
  /** What a wave's approval names of this plan. Only from a worker that knows the input `signed`. */
  planMark?: string;
  /** The approvals that its worker requires, if any. */
  rules?: ApprovalRule[];
  /** It is its own management cluster, so nothing else of that may change while it does. */
  alone?: true;
  /** Equal for plans that show the same but for names. */
  shape?: string;
  diff?: Omit<PlanDiff, 'id' | 'of'>;
  /** Its Cluster has a window or a freeze, which with `closure` let nothing start now. */
  owner?: { closure?: Closure };
} & Risks &
  (
    | { state: 'upToDate' }
    /** `gone`: the workload cluster has been deleted. `management`: an upgrade of its management cluster may cure it. */
    | {
        state: 'refused';
        reason: string;
        code?: string;
        causes?: Cause[];
        obstacle?: 'gone' | 'management';
        mistaken?: true;
      }
    /** `upgrade` names exact versions. */
    | { state: 'pending'; changes: string[]; upgrade: FleetUpgrade; workflowId: string }
    /** Its plan depends on earlier stages. `objections` are those of today, which they may remove. */
    | { state: 'later'; objections?: string }
    /** Another run is working on it. */
    | { state: 'held'; run: string; workflowId: string }
  );

export interface HealthRequest {
  run: string;
  address: Address;
  type: RunType;
  /** How long a fault may take to pass by itself. */
  graceMs: number;
}

export interface WaveGateRequest extends Pick<StepCall, 'cursor' | 'resumedFrom'> {
  run: string;
  wave: string;
  gate: string;
  /** Rises each time that the wave has soaked anew. A Job of an earlier round proves nothing. */
  round: number;
  /** What the fleet shows already. */
  waitingOn?: string;
  waitingSince?: string;
}

export type WaveGateAnswer = StepResult & { cursor?: string };

export interface WatchRequest {
  workflowId: string;
  /** The run that is expected behind that id, where it is known beforehand. */
  run?: string;
  state: MemberState;
  /** The start of a block that has just been answered with `resume`. */
  resumedFrom?: string;
}

/** The state of a cluster's run. It leaves the plan out. */
export interface ChildStatus extends Pick<ClusterRow, 'run' | 'reason' | 'code'> {
  state: (typeof RUN_STATES)[number];
  blockedSince?: string;
  /** Why the fleet must halt, although the run may have succeeded. */
  haltReason?: string;
  /** It was refused because another run came first, or its cluster changed or went, since the fleet's plan. */
  overtaken?: true;
  /** It was refused because someone has taken its cluster to the target or past it. */
  outrun?: true;
  /** Another run or workflow has taken it over, and may yet finish it. */
  displaced?: true;
  /** What it waits on, where its cluster's owner holds it up for longer than a fleet waits. */
  closure?: { on: string; workload?: string };
  /** It was refused for a window or a freeze of its cluster's owner. */
  putOff?: true;
}

export interface RunNews {
  workflowId: string;
  status: ChildStatus;
}

/** The input of one member's run. */
export function inputOfMember({ type: _, ...request }: FleetUpgrade, { cluster, namespace, name }: Address) {
  return { ...request, cluster, ...(name && { namespace, name }) };
}
