import { ApplicationFailure } from '@temporalio/workflow';
import type { RunResult } from '../api/run.js';
import type { AddonTime } from '../config/addons.js';
import { undoBetweenHops } from '../upgrades/workload/early-undo.js';
import type {
  CheckTemplatesInput,
  CheckWorkloadClusterInput,
  GuardResult,
  GuardTemplatesInput,
  TemplateReport,
  UpgradeWorkloadClusterInput,
  VersionReport,
  WorkloadDetails,
  WorkloadUndo,
} from '../upgrades/workload/input.js';
import { DRIFT_FAILURE } from '../upgrades/workload/names.js';
import type * as workload from '../upgrades/workload/operations.js';
import { type Carried, runUpgrade } from './run/run.js';
import { type PlannedRun, type StepOf, type StepTraits, when } from './run/runbook.js';
import { answerOf, oneShotsOf } from './shell/calls.js';

type Step = StepOf<typeof workload.steps>;
type Result = Promise<RunResult<WorkloadDetails>>;
type OneShots = typeof workload.oneShots;
type WorkloadRun = PlannedRun<UpgradeWorkloadClusterInput, WorkloadDetails>;

/** To boot one machine and drain another takes longer than any step of a provider upgrade. */
const MACHINE_DEADLINE_MS = 30 * 60_000;

export function upgradeWorkloadCluster(input: UpgradeWorkloadClusterInput, carried?: Carried): Result {
  return runUpgrade({ noun: 'workload', steps, undoSteps }, input, carried);
}

/** Compares machines with the templates that they name. It fails on drift, so that a schedule shows it. */
export async function checkTemplates(input: CheckTemplatesInput): Promise<TemplateReport> {
  const report = await answerOf(oneShotsOf<OneShots>('Compare machines with their templates').inspectTemplates(input));
  if (report.edited.length === 0 || input.failOnDrift === false) return report;
  const shown = report.edited.slice(0, 10).map(({ template }) => template);
  const message = `Machines differ from templates that were edited in place: ${shown.join(', ')}.`;
  throw ApplicationFailure.nonRetryable(message, DRIFT_FAILURE, report);
}

export function checkWorkloadCluster(input: CheckWorkloadClusterInput): Promise<VersionReport> {
  return answerOf(oneShotsOf<OneShots>('Look for what a version would break').inspectWorkloadCluster(input));
}

export function guardTemplates(input: GuardTemplatesInput): Promise<GuardResult> {
  return answerOf(oneShotsOf<OneShots>('Set the guard on templates').setTemplateGuard(input));
}

function deadlineOf({ input, settings }: WorkloadRun): number {
  return input.timeouts?.step ? settings.stepMs : MACHINE_DEADLINE_MS;
}

function steps(run: WorkloadRun): Step[] {
  const { hops, topology, machines = [] } = run.plan.details;
  const rolls = hops.flatMap((planned, hop): Step[] => {
    const { version, changesVersion, changesMinor = changesVersion, addons, workersStay } = planned;
    const step = (name: string, title: string) => ({
      id: `hop-${hop + 1}/${name}`,
      title: hops.length > 1 ? `Hop ${hop + 1} of ${hops.length}, ${version}: ${title}` : title,
      args: { hop },
      deadlineMs: deadlineOf(run),
    });
    // Between a control plane's new minor and their own, workers can neither scale up nor heal. The same goes for any
    // new version under a ClusterClass, so there only an operator's pause, and no window, comes before them.
    const stops = changesMinor ? 'never' : topology && changesVersion ? 'before' : 'anywhere';
    const workers = { stops, disruptive: !changesMinor && !topology } as const;
    const withAddons = (time: AddonTime, name: string, title: string, traits: Partial<StepTraits>): Step[] =>
      when(addons?.includes(time), {
        ...step(name, title),
        activity: 'moveAddons',
        args: { hop, times: [time] },
        deadlineMs: undefined,
        ...traits,
      });
    // A gate judges a part of a hop together with the add-ons that follow it.
    const reaching = (point: 'afterControlPlane' | 'afterHop', part: Step[]): Step[] =>
      part.map((each) => (each === part.at(-1) ? { ...each, reaches: { point, version } } : each));
    const countAhead = machines.slice(hop + 1).reduce((sum, count) => sum + count, 0);
    const atLeisure = { stops: 'anywhere', disruptive: true } as const;
    return [
      {
        ...step('prepare', topology ? 'Wait until the workload cluster is settled' : 'Create the new templates'),
        activity: 'prepareHop',
        ...atLeisure,
      },
      ...withAddons('before', 'addons-before', 'Move the add-ons that come first', atLeisure),
      ...reaching('afterControlPlane', [
        {
          ...step('control-plane', 'Roll the control plane'),
          activity: 'rollControlPlane',
          disruptive: true,
          countAhead,
        },
        ...withAddons('afterControlPlane', 'addons', 'Move the add-ons that follow the control plane', workers),
      ]),
      ...reaching('afterHop', [
        {
          ...step('workers', workersStay ? 'Check the workload cluster' : 'Roll the workers'),
          activity: 'rollWorkers',
          countAhead,
          ...workers,
        },
        ...withAddons('after', 'addons-after', 'Move the add-ons that come last', atLeisure),
      ]),
    ];
  });
  const all: Step[] = [
    ...(run.input.supersede ? withdrawing(run) : []),
    ...rolls,
    { id: 'tidy', activity: 'tidyTemplates', title: 'Remove old, unused templates' },
  ];
  // Only the cluster can say what a superseded run has left to undo.
  if (run.input.supersede) return all;
  return all.map((step) => ({ ...step, undo: (question) => undoBetweenHops(run.plan.details, question) }));
}

function undoSteps(run: WorkloadRun, undo: WorkloadUndo): Step[] {
  const back = { args: { hop: undo.hop, back: true }, stops: 'never', deadlineMs: deadlineOf(run) } as const;
  const addons = (id: string, title: string, times: AddonTime[]): Step[] =>
    when(undo.addons?.length, {
      id,
      activity: 'moveAddons',
      title,
      stops: 'never',
      args: { ...back.args, times, only: undo.addons },
    });
  const restore: Step[] = [
    ...addons('restore/addons', 'Restore the add-ons that followed the Machines', ['afterControlPlane', 'after']),
    { id: 'restore/control-plane', activity: 'rollControlPlane', title: 'Restore the control plane', ...back },
    { id: 'restore/workers', activity: 'rollWorkers', title: 'Restore the workers', ...back },
    ...addons('restore/addons-before', 'Restore the add-ons that came first', ['before']),
  ];
  return [
    ...withdrawing(run, undo),
    ...(undo.restore ? restore : []),
    ...when<Step>(!undo.restore && run.plan.details.hops[undo.hop]?.addons, {
      id: 'leave-addons',
      activity: 'leaveAddons',
      title: "Report the add-ons' state",
      args: { hop: undo.hop },
    }),
    { id: 'leave', activity: 'leaveCluster', title: "Report the workload cluster's state", args: undo },
  ];
}

/** A superseded run's pull requests or, with `undo`, this run's own. */
function withdrawing({ plan }: WorkloadRun, undo?: WorkloadUndo): Step[] {
  const title = 'Close the open pull requests';
  return plan.details.git ? [{ id: 'withdraw', activity: 'withdrawFromGit', title, args: { ...undo } }] : [];
}
