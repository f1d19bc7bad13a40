import type { z } from 'zod';
import type { StepResult, UndoQuestion, UndoVerdict } from '../api/activities.js';
import type { RunOptions } from '../api/options.js';
import type { Check, Plan, RunType } from '../api/run.js';
import type { MaintenanceWindow, OwnerRules } from '../api/window.js';
import type { ClusterSession } from '../config/clusters.js';
import type { KubeClient } from '../kube/client.js';
import type { Writer } from '../kube/writer.js';
import type { StepMemory } from './memory.js';
import type { Round } from './plan/shared-reads.js';

export interface PlanContext {
  session: ClusterSession;
  /** For reads and dry runs only. */
  kube: KubeClient;
  /** The UID of `kube-system`. */
  uid: string;
  /** Absent where the plan is only shown. */
  run?: string;
  signal: AbortSignal;
  /** Says what long work is doing. */
  progress(text: string): void;
  /** For a plan that knows early that it will have changes: a command then starts its server in the meantime. */
  expectChanges?(): Promise<void>;
  /** For a read-only request: its answer so far, which a command may show while the rest is worked out. */
  soFar?(answer: unknown): void;
  /** Where the plan is one of many, and no run is made from it. */
  round?: Round | undefined;
  /** The unfinished run whose lock this plan would take over. Its half-done work is no reason to refuse. */
  superseding?: string;
  /** For `--export`: the plan adds the files that make its changes by hand, by their relative paths. */
  exported?: Map<string, Buffer | string>;
}

/** A kind's plan, before `makePlan` gives it a digest and applies the waivers. */
export interface KindPlan<Details, Pinned> {
  changes: boolean;
  summary: string[];
  checks: Check[];
  pointOfNoReturn?: string;
  noReturnStep?: string;
  ownerRules?: OwnerRules;
  /** Its lock keeps every other run out, whatever its scope. */
  alone?: boolean;
  /** Goes into Temporal's history: small, and with no secret. */
  details: Details;
  /**
   * Everything that the steps need, kept in the cluster. The digest covers it, so it holds nothing that differs between
   * two plans of an unchanged cluster: no time, status or resourceVersion.
   */
  pinned: Pinned;
  /** Values to redact on any worker, besides those of the Secrets in `pinned`. */
  secrets?: string[];
}

export interface StepContext<Pinned> {
  run: string;
  session: ClusterSession;
  kube: KubeClient;
  writer: Writer;
  /** Only for the run's own record. Unlike `writer`, it also serves a step that sleeps. */
  recorder: Writer;
  plan: Plan;
  /** Read-only: steps of one run share it. */
  pinned: Pinned;
  /** The one place for what a step remembers between polls. */
  memory: StepMemory;
  /** Fires when the attempt is cancelled or over. */
  signal: AbortSignal;
  /** True once long work should save its place and return `waiting`. */
  outOfTime(): boolean;
  /** What this step last saved, in an earlier call or attempt. It is lost in a takeover, and holds no secret. */
  readonly cursor: string | undefined;
  save(cursor: string): void;
  /** The `object` on which the step had blocked. Set only the first time that it runs after an operator's resume. */
  resumedFrom?: string;
  /** Where this step may begin only inside it. The workflow checks that, but a merge can come at any time. */
  window?: MaintenanceWindow;
  /** A pause came too late to stop the run before this step, but not too late to keep a merge from starting it. */
  pausing?: true;
  /** The step keeps to the window and the freeze of a workload cluster's owner: see `heldByOwner`. */
  disruptive?: true;
  heldSince?: string;
}

/** Looks at the cluster and does what is missing. It is called again for as long as it returns `waiting`. */
export type Step<Pinned, Args = undefined> = (context: StepContext<Pinned>, args: Args) => Promise<StepResult>;

/** What a kind provides to get a workflow that changes a cluster. */
export interface Operation<Input extends RunOptions = RunOptions, Details = unknown, Pinned = unknown, Undo = unknown> {
  type: RunType;
  input: z.ZodType<Input>;
  /** The checks whose failure a waiver can pass. */
  waivable: readonly string[];
  /** What it locks: `WHOLE_CLUSTER` or a `workloadScope`. */
  scopeOf(input: Input): string;
  /** Reads only. A fault that leaves nothing to plan is thrown as a Refusal; all others are failed checks. */
  plan(context: PlanContext, input: Input): Promise<KindPlan<Details, Pinned>>;
  /** The input with an earlier release's defaults spelt out, where those differ: a run of that release may await its lock. */
  withEarlierDefaults?(input: Input): Input | undefined;
  /** Reads only. Says from the live cluster whether the run can be aborted or rolled back from here. */
  judgeUndo(context: StepContext<Pinned>, question: UndoQuestion): Promise<UndoVerdict<Undo>>;
  /** For a kind whose runbook reaches `afterControlPlane`: why this plan can have no gate there, if it cannot. */
  whyWorkersCannotWait?(details: Details): string | undefined;
  /** Reads only. For a kind that changes one workload cluster. */
  readOwnerRules?(kube: KubeClient, workload: { namespace: string; name: string }): Promise<OwnerRules | undefined>;
  /** Reads only. Asked when the run blocks. */
  controllersDown?(context: StepContext<Pinned>): Promise<boolean>;
}
