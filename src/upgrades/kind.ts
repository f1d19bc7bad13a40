/** What a kind of upgrade gives the command line, the worker, fleets and schedules. */

import type { Command } from 'commander';
import type { z } from 'zod';
import type { RunOptions } from '../api/options.js';
import type { ObjectDiff, Plan, RunType } from '../api/run.js';
import type { ConstellationConfig } from '../config/worker-config.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import type { EstateReader } from '../run/estate.js';
import type { Operation, PlanContext, Step } from '../run/operation.js';
import type { Reporter } from '../run/reporting.js';

/** The exports of a kind's `index.ts`. `pawl --help` loads it, so all that is heavy waits for `load`. */
export interface Kind {
  runTypes: RunType[];
  /** A run changes the one workload cluster that its `namespace` and `name` say, alongside runs on others. */
  perWorkloadCluster?: boolean;
  addCommands(program: Command, cli: Cli): void;
  /** Default: the plan's summary and checks. `diff` is `--diff`. */
  planLines?(plan: Plan, diff: boolean): string[];
  /** What `--diff` shows, for the console. */
  objectDiffs?(plan: Plan): ObjectDiff[];
  load(): Promise<Implementation>;
}

/** The exports of a kind's `operations.ts`. */
export interface Implementation {
  /** One for each of `runTypes`. */
  operations: Upgrade[];
  /** By the name of the activity that each becomes. */
  steps: Record<string, Step<never, never>>;
  /** By the name of the activity that each becomes. */
  oneShots?: Record<string, OneShot>;
  /** Its part of `pawl report`. */
  report?: Reporter;
  /** Its part of what `pawl route` reads. */
  estate?: EstateReader;
  /** Files that users write for this kind, by their names in `schemas/`. */
  fileSchemas?: Record<string, z.ZodType>;
}

/** A workflow of one activity, such as a report. It takes no lock. */
export interface OneShot<Input extends { cluster: string } = { cluster: string }, Answer = unknown> {
  type: string;
  input: z.ZodType<Input>;
  run(context: PlanContext, input: Input): Promise<Answer>;
}

/** An operation, with what fleets and schedules need to know of it. */
export interface Upgrade<Input extends RunOptions = RunOptions, Details = unknown, Pinned = unknown, Undo = unknown>
  extends Operation<Input, Details, Pinned, Undo> {
  input: z.ZodType<Input> & { shape: z.ZodRawShape };
  /** Why no schedule may start it, where none may. */
  notOnSchedule?: string;
  /** Why no fleet may ask for this, where none may. It is shown as the fault of an input. */
  notInFleet?(request: object): string | undefined;
  /** Reads only. What is wrong with the things that it changes, a sentence each; a fleet asks during a soak. */
  faultsOf(kube: KubeClient, member: { namespace?: string; name?: string }): Promise<string[]>;
  /** Reads only. Default: every cluster of a fleet gets the request as it is. */
  narrow?(context: NarrowContext<object>, request: object): Promise<Narrowed<object>>;
  /** For a request whose versions `narrow` fixes. */
  splitVersions?(request: object): SplitRequest;
  /** For a kind that is `perWorkloadCluster`. */
  workloads?: {
    /** Reads only. The objects that stand for workload clusters, with only `metadata`, but none that is being deleted. */
    list(kube: KubeClient, namespace?: string): Promise<KubeObject[]>;
    /** Reads only. One of them. */
    find(kube: KubeClient, cluster: { namespace: string; name: string }): Promise<KubeObject | undefined>;
    /** Reads only. The lowest Kubernetes version in a workload cluster. Undefined where that is gone. */
    lowestVersion(kube: KubeClient, cluster: { namespace: string; name: string }): Promise<string | undefined>;
    /** The checks, or single codes, that may pass once the management cluster has been upgraded. */
    checksOfManagement: readonly string[];
  };
}

/** A version that the first cluster to need it has fixed for the whole fleet. */
export interface FixedVersion {
  name: string;
  version: string;
}

export interface SplitRequest {
  versions: FixedVersion[];
  /** It leaves its versions to the plan, as "the newest" does. */
  floating?: boolean;
  rest: object;
}

export interface NarrowContext<Request> extends PlanContext {
  /** The versions that earlier clusters have fixed. */
  settled: FixedVersion[];
  /** For a kind that is `perWorkloadCluster`, since the request does not name it. */
  workload?: { namespace: string; name: string };
  /** Reads only. Throws a Refusal where there is nothing to plan. */
  plan<Details>(request: Request): Promise<Plan<Details>>;
}

/** A fleet's request, as it applies to one cluster. */
export interface Narrowed<Request> {
  /** With exact versions, and its plan. Absent where nothing of the request applies. */
  exact?: { request: Request; plan: Plan };
  /** Of the object that stands for a workload cluster. */
  uid?: string;
  installed?: string;
  /** What `installed` will be once the plan is carried out. */
  upgradedTo?: string;
  resolved?: FixedVersion[];
  /** Every version that `exact` names, where the kind has no `splitVersions` to tell. */
  gets?: FixedVersion[];
  notes?: string[];
  lacks?: string[];
  /** No other run of its management cluster may be open while this one is. */
  alone?: true;
}

/** What a command's action hands its request to, with or without a Temporal server. */
export interface Cli {
  /** Starts the run or attaches to it, follows it, prints how it ends and sets the exit status. Needs `addRunOptions`. */
  run(command: Command, request: CliRequest): Promise<void>;
  /** The answer of a `OneShot`; print it with `Output`. `soFar` may get a part of it first. Needs `addClusterOptions`. */
  ask<Answer>(command: Command, request: CliRequest, soFar?: (answer: Answer) => void): Promise<Answer>;
  /** The cluster itself, through the user's kubeconfig. Undefined where a Temporal server is configured. */
  connect(command: Command, local?: LocalSettings): Promise<KubeClient | undefined>;
}

export interface CliRequest {
  type: string;
  /** The workflow's own fields. `cluster` is added and, for a run, the flags of `addRunOptions`. */
  input: Record<string, unknown>;
  /** It needs a `namespace`. With no Temporal server, the default is the context's, as in kubectl. */
  namespaced?: boolean;
  local?: LocalSettings;
}

/** What a command adds to the embedded worker's settings. A real worker has its own. */
export interface LocalSettings {
  /** Used where `--kubeconfig` is not given, before `KUBECONFIG`. */
  kubeconfig?: string;
  /** Used where `--config` is not given. */
  clusterctlConfig?: string;
  /** Setting any of these is refused with a Temporal server. */
  constellation?: ConstellationConfig;
}
