import { readdirSync } from 'node:fs';
import type { Lab } from '../../lab/lab.js';
import type { Outcome, RunType } from '../../src/api/run.js';
import type { KubeObject } from '../../src/kube/objects.js';
import type { startHarness } from '../support/harness.js';

export type Harness = Awaited<ReturnType<typeof startHarness>>;

/** Keys of a cluster in the worker's configuration, such as `clusterctlConfig`. The matrix adds `kubeconfig`. */
export type ClusterKeys = Record<string, unknown>;

export interface Setup {
  /** For a worker that has to plan. */
  planning?: ClusterKeys;
  /** For a worker that takes over once the plan is pinned. Default: nothing but the kubeconfig. */
  resuming?: ClusterKeys;
  /** Stops what the lab does not stop by itself. */
  stop?(): unknown;
}

/** One run to disturb. It is the default export of a file in scenarios/, and is named after that file. */
export interface Scenario {
  /** Once for each lab: writes repositories, starts stand-ins. */
  setUp(lab: Lab): Setup | Promise<Setup>;
  /** `setUp` starts stand-ins that would get in another scenario's way, so none gets this lab afterwards. */
  keepsLab?: boolean;
  /** Before each run: brings a new or used lab to the starting state. Workers that it starts are stopped for it. */
  prepare(harness: Harness, setup: Setup): Promise<void>;
  type: RunType;
  /** Without `cluster`. The matrix shortens the heartbeat and the lease. */
  input: Record<string, unknown>;
  /** What the operator does about a block. Without it, a block fails the case. */
  whenBlocked?: 'rollback' | 'abort';
  outcome: Outcome;
  /** The undisturbed run must have a write that matches each, so that the scenario cannot turn hollow unnoticed. */
  mustWrite?: RegExp[];
  /** Replaces the random parts of a write's name or of the end state. Run ids are already replaced. */
  stable?(text: string): string;
  /** Leaves out of the end state (see state.ts) objects that differ from run to run, such as Machines. */
  ignores?(object: KubeObject): boolean;
  /** More JSON to compare with the undisturbed run. It may also assert. */
  state?(lab: Lab): Promise<unknown>;
}

export type NamedScenario = Scenario & { name: string };

export async function loadScenarios(): Promise<NamedScenario[]> {
  const names = readdirSync(new URL('scenarios', import.meta.url)).map((file) => file.replace(/\.ts$/, ''));
  const load = async (name) => ({ name, ...(await import(`./scenarios/${name}.ts`)).default });
  const scenarios = await Promise.all(names.sort().map(load));
  return scenarios.sort((a, b) => Number(a.keepsLab ?? false) - Number(b.keepsLab ?? false));
}
