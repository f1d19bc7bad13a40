import { durationMs } from '../api/duration.js';
import type { RunResult } from '../api/run.js';
import type {
  ConstellationDetails,
  ConstellationStatus,
  ConstellationStatusInput,
  ConstellationUndo,
  Part,
  RollbackConstellationInput,
  Service,
  UpgradeConstellationInput,
} from '../upgrades/constellation/input.js';
import type * as constellation from '../upgrades/constellation/operations.js';
import { type Carried, runUpgrade } from './run/run.js';
import { type PlannedRun, type StepOf, when } from './run/runbook.js';
import { answerOf, oneShotsOf } from './shell/calls.js';

type Step = StepOf<typeof constellation.steps>;
type Result = Promise<RunResult<ConstellationDetails>>;
type OneShots = typeof constellation.oneShots;
type ConstellationRun = PlannedRun<
  RollbackConstellationInput & { waitForIdle?: boolean | undefined },
  ConstellationDetails
>;
type Wait = Extract<Step, { activity: 'awaitNodes' }>['args'];

const DEFAULT_HELM_TIMEOUT = '5m';
/** Twice the time that the operator gives a new machine to join. */
const DEFAULT_NODE_TIMEOUT = '1h';
/** Helm's time-out holds for each wait on its own: hooks before, the release, hooks after, and again in a rollback. */
const HELM_WAITS = 6;

export function upgradeConstellation(input: UpgradeConstellationInput, carried?: Carried): Result {
  return runUpgrade({ noun: 'constellation', steps, undoSteps }, input, carried);
}

/** Its plan is an upgrade whose target is what an earlier one started from. */
export function rollbackConstellation(input: RollbackConstellationInput, carried?: Carried): Result {
  return runUpgrade({ noun: 'rollback', steps: stepsBack, undoSteps }, input, carried);
}

/** The running and the requested versions. Reads only. */
export function constellationStatus(input: ConstellationStatusInput): Promise<ConstellationStatus> {
  return answerOf(oneShotsOf<OneShots>('Read the versions').readConstellation(input));
}

function steps(run: ConstellationRun): Step[] {
  return [...opening(run), ...releaseSteps(run, 'Upgrade'), ...nodeSteps(run)];
}

/** New services work with old nodes, as in every upgrade, and old services may not work with new ones. */
function stepsBack(run: ConstellationRun): Step[] {
  return [...opening(run), ...nodeSteps(run), ...releaseSteps(run, 'Roll back')];
}

function appliedOf({ plan }: ConstellationRun): Part['name'][] {
  return plan.details.parts.filter(({ state }) => state === 'applied').map(({ name }) => name);
}

function idleOf({ plan: { details } }: ConstellationRun): Wait['until'] {
  return details.operated && !details.continues ? 'idle' : 'written';
}

function opening(run: ConstellationRun): Step[] {
  const idle = idleOf(run);
  return [
    ...when(run.input.waitForIdle, wait(run, 'wait-for-idle', 'Wait for the upgrade in progress', 'before', idle)),
    ...when(appliedOf(run).length > 0, {
      id: 'backup',
      activity: 'backUpCrds',
      title: 'Back up CRDs and their objects',
      stops: 'anywhere',
    }),
  ];
}

function releaseSteps(run: ConstellationRun, verb: string): Step[] {
  return appliedOf(run)
    .filter(isService)
    .map((name) => ({
      id: `helm/${name}`,
      activity: 'upgradeHelmRelease',
      title: `${verb} the Helm release ${name}`,
      disruptive: true,
      ...helm(run, name),
    }));
}

function nodeSteps(run: ConstellationRun): Step[] {
  const { operated, continues, setsFeatureGate, dropsKonnectivity } = run.plan.details;
  const applied = appliedOf(run);
  const movesNodes = applied.includes('image') || applied.includes('kubernetes');
  const measures = applied.includes('measurements');
  const idle = idleOf(run);
  const end: Wait['until'] = operated && (movesNodes || continues) ? 'finished' : idle;
  return [
    ...when(applied.includes('kubernetes'), {
      id: 'components',
      activity: 'ensureComponents',
      title: 'Create the ConfigMap of Kubernetes components',
    }),
    ...when(movesNodes || measures, wait(run, 'check-idle', 'Check that no other upgrade has begun', 'before', idle)),
    ...when(dropsKonnectivity, {
      id: 'konnectivity',
      activity: 'dropKonnectivity',
      title: "Take konnectivity out of kubeadm's configuration",
      disruptive: true,
    }),
    ...when(setsFeatureGate, {
      id: 'feature-gate',
      activity: 'setKubeadmFeatureGate',
      title: "Turn on kubeadm's feature gate",
      args: { on: true },
      disruptive: true,
    }),
    ...when(measures, {
      id: 'measurements',
      activity: 'updateMeasurements',
      title: 'Update the measurements',
      // The old kubeadm, with which nodes still join, may not know the gate.
      ...(setsFeatureGate ? { stops: 'never' } : { disruptive: true }),
    }),
    ...when(movesNodes, {
      id: 'node-version',
      activity: 'setNodeVersion',
      title: 'Write the NodeVersion',
      // Until it is written, the new measurements keep out every node that the cluster can make.
      ...(measures || setsFeatureGate ? { stops: 'never' } : { disruptive: true }),
    }),
    wait(run, 'nodes', 'Wait for the nodes', 'target', end),
  ];
}

function undoSteps(run: ConstellationRun, undo: ConstellationUndo): Step[] {
  const releases = undo.release ? [undo.release] : [];
  return [
    ...when(undo.nodeVersion, {
      id: 'restore/node-version',
      activity: 'restoreNodeVersion',
      title: 'Restore the NodeVersion',
    }),
    ...when(undo.measurements, {
      id: 'restore/measurements',
      activity: 'restoreMeasurements',
      title: 'Restore the measurements',
      stops: 'never',
    }),
    ...when(undo.featureGate, {
      id: 'restore/feature-gate',
      activity: 'setKubeadmFeatureGate',
      title: "Undo the change to kubeadm's feature gate",
      args: { on: false },
    }),
    ...releases.map(
      (name): Step => ({
        id: `restore/${name}`,
        activity: 'restoreHelmRelease',
        title: `Roll back the half-upgraded Helm release ${name}`,
        ...helm(run, name),
      }),
    ),
    ...when(
      undo.nodeVersion && run.plan.details.operated,
      wait(run, 'restore/nodes', 'Wait for the nodes to settle', 'before', 'idle'),
    ),
    { id: 'remains', activity: 'reportConstellationRemains', title: 'Note what stays changed' },
  ];
}

function helm({ input }: ConstellationRun, name: Service) {
  const timeoutMs = durationMs(input.helmTimeout ?? DEFAULT_HELM_TIMEOUT);
  return { args: { name, timeoutMs }, longestCallMs: HELM_WAITS * timeoutMs };
}

function wait(run: ConstellationRun, id: string, title: string, spec: Wait['spec'], until: Wait['until']): Step {
  return {
    id,
    title,
    activity: 'awaitNodes',
    args: { spec, until, nodes: run.plan.details.nodes },
    stops: 'anywhere',
    deadlineMs: durationMs(run.input.nodeTimeout ?? DEFAULT_NODE_TIMEOUT),
  };
}

function isService(name: Part['name']): name is Service {
  return !['image', 'kubernetes', 'measurements', 'services'].includes(name);
}
