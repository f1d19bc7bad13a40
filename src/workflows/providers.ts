import { durationMs } from '../api/duration.js';
import type { RunResult } from '../api/run.js';
import { undoBeforeInstalling } from '../upgrades/providers/early-undo.js';
import type {
  EnsureCertManagerInput,
  PlanUpgradeInput,
  ProvidersDetails,
  ProvidersUndo,
  RollbackUpgradeInput,
  UpgradeOverview,
  UpgradeProvidersInput,
} from '../upgrades/providers/input.js';
import type * as providers from '../upgrades/providers/operations.js';
import { type Carried, runUpgrade } from './run/run.js';
import { type PlannedRun, type StepOf, when } from './run/runbook.js';
import { answerOf, oneShotsOf } from './shell/calls.js';

type Step = StepOf<typeof providers.steps>;
type OneShots = typeof providers.oneShots;
type ProvidersRun = PlannedRun<RollbackUpgradeInput, ProvidersDetails>;
type Result = Promise<RunResult<ProvidersDetails>>;

const DEFAULT_HOLD = '10s';

export function upgradeProviders(input: UpgradeProvidersInput, carried?: Carried): Result {
  return runUpgrade({ noun: 'providers', steps, undoSteps }, input, carried);
}

export function ensureCertManager(input: EnsureCertManagerInput, carried?: Carried): Result {
  return runUpgrade({ noun: 'cert-manager', steps, undoSteps }, input, carried);
}

/** Its plan is an upgrade whose target is the snapshot of the last one. */
export function rollbackUpgrade(input: RollbackUpgradeInput, carried?: Carried): Result {
  return runUpgrade({ noun: 'rollback', steps, undoSteps }, input, carried);
}

/** What is installed, what it could be upgraded to, and what that would change. Reads only. */
export function planUpgrade(input: PlanUpgradeInput): Promise<UpgradeOverview> {
  return answerOf(oneShotsOf<OneShots>('Plan').surveyProviders(input));
}

function steps(run: ProvidersRun): Step[] {
  const { certManager, hops, revives, pausesClusters, inherits } = run.plan.details;
  const opening: Step[] = [
    ...when(run.input.supersede, ...withdrawing(run)),
    {
      id: 'pull-images',
      activity: 'pullImages',
      title: 'Prove that the new images can be pulled and started',
      stops: 'anywhere',
    },
    ...when(certManager.change, ...changeCertManager()),
    ...when(certManager.managedBy !== 'absent', {
      id: 'cert-manager/verify',
      activity: 'verifyCertManager',
      title: 'Have cert-manager issue a certificate',
      stops: certManager.change ? 'never' : 'anywhere',
      deadlineMs: certManager.timeoutMs,
    }),
    ...when(certManager.change, {
      id: 'cert-manager/gate',
      activity: 'gateIssuers',
      title: 'Check the issuers',
      stops: 'anywhere',
    }),
    ...when(revives, { id: 'revive', activity: 'reviveProviders', title: 'Bring up the providers that are down' }),
    ...(hops.length > 0 ? changeProviders(run, 0) : when(pausesClusters, unpauseClusters)),
  ];
  // Each release gets to work before the next replaces it: it may have objects to migrate.
  const later = hops.slice(1).flatMap((_, hop) => [holdHealth(run, hop), ...changeProviders(run, hop + 1)]);
  const all = [
    ...(inherits ? opening.map(withoutStop) : opening),
    ...later,
    ...when(hops.length > 0, holdHealth(run), ...withdrawing(run, undefined, 'delete-branches')),
  ];
  // Only the cluster can say what a superseded run, or the Operator, has left to undo.
  const asks = all.findIndex(({ activity }) => activity === 'askOperator');
  const declared = inherits ? 0 : asks < 0 ? all.length : asks;
  return all.map((step, index) => (index < declared ? { ...step, undo: undoBeforeInstalling } : step));
}

/** For a step that carries on with a change that has begun. */
function withoutStop(step: Step): Step {
  return { ...step, stops: 'never', disruptive: false };
}

function changeCertManager(): Step[] {
  return [
    { id: 'cert-manager/note', activity: 'noteIssuers', title: 'Note which issuers are ready' },
    {
      id: 'cert-manager/migrate',
      activity: 'migrateCertManager',
      title: "Migrate cert-manager's CRDs",
      stops: 'anywhere',
    },
    { id: 'cert-manager/install', activity: 'installCertManager', title: 'Install cert-manager', disruptive: true },
  ];
}

/** One hop of the plan or, for `restore`, the way back to the snapshot. */
function changeProviders({ plan, settings }: ProvidersRun, hop: number | 'restore', stopsFirst = false): Step[] {
  const { hops, strategy, pausesClusters } = plan.details;
  const prefix = hop === 'restore' ? 'Restore: ' : hops.length > 1 ? `Hop ${hop + 1} of ${hops.length}: ` : '';
  const step = (name: string, title: string) => ({
    id: `${hop === 'restore' ? hop : `hop-${hop + 1}`}/${name}`,
    title: prefix + title,
    args: { hop },
  });
  // Conversion needs the old webhooks, so this comes before they go down. On the way back they may not be there.
  const migrate = when(hop !== 'restore', {
    ...step('migrate', 'Migrate CRDs'),
    activity: 'migrateCrds',
    stops: 'anywhere',
  });
  const scaleDown: Step = { ...step('scale-down', 'Scale down'), activity: 'scaleDown', disruptive: true };
  const remove: Step = {
    ...step('delete', 'Delete what the release drops'),
    activity: 'deleteDropped',
    stops: 'never',
  };
  const install: Step = { ...step('install', 'Install'), activity: 'installProviders', stops: 'never' };
  const verify: Step = {
    ...step('verify', 'Verify'),
    activity: 'verifyProviders',
    stops: 'never',
    deadlineMs: settings.verifyMs,
  };
  const inventory: Step = { ...step('inventory', 'Write the inventory'), activity: 'writeInventory', stops: 'never' };

  // Old pods keep running until the new ones are ready, so what they need is deleted last.
  const change: Step[] =
    strategy === 'rolling' && !stopsFirst
      ? [{ ...install, stops: 'before', disruptive: true }, verify, remove]
      : [scaleDown, remove, install, verify].map((each) => ({ ...each, controllersDown: true }));
  // The Operator's providers come first, since its core provider is among them, and one at a time, as it takes them.
  const moved = (hop === 'restore' ? hops : hops.slice(hop, hop + 1)).flatMap(({ providers = [] }) => providers);
  const asks = [...new Set(moved.filter(({ operator }) => operator).map(({ name }) => name))].map(
    (name): Step => ({
      ...step(`operator/${name}`, `Have the Operator install ${name}`),
      activity: 'askOperator',
      args: { hop, name },
      disruptive: true,
    }),
  );
  const own = asks.length === 0 || moved.some(({ operator }) => !operator) ? [...change, inventory] : [];
  if (!pausesClusters || hop === 'restore') return [...migrate, ...asks, ...own];

  // Paused Clusters do not heal either, so the run never waits for an operator or a window with them paused.
  const pause: Step = { ...step('pause', 'Pause the Clusters'), activity: 'pauseClusters', disruptive: true };
  const { id, title } = step('unpause', unpauseClusters.title);
  return [...migrate, pause, ...[...asks, ...own].map(withoutStop), { ...unpauseClusters, id, title }];
}

/** At the end or, with `after`, between that hop and the next. */
function holdHealth({ input, settings }: ProvidersRun, after?: number): Step {
  const holdMs = durationMs(input.hold ?? DEFAULT_HOLD);
  return {
    id: after === undefined ? 'hold' : `hop-${after + 1}/hold`,
    activity: 'holdHealth',
    title: `See that health holds${after === undefined ? '' : ` after hop ${after + 1}`}`,
    args: { holdMs, after },
    stops: 'anywhere',
    deadlineMs: holdMs + settings.verifyMs,
    reaches: { point: 'afterHop' },
  };
}

const unpauseClusters: Step = {
  id: 'unpause-clusters',
  activity: 'unpauseClusters',
  title: 'Lift the pauses that this run set',
  stops: 'never',
};

function undoSteps(run: ProvidersRun, undo: ProvidersUndo): Step[] {
  return [
    ...withdrawing(run, undo.asking),
    ...when(undo.scaleUp !== undefined, {
      id: 'scale-up',
      activity: 'scaleBackUp',
      title: 'Scale the providers back up',
      args: { hop: undo.scaleUp ?? 0 },
      controllersDown: true,
    }),
    ...when(undo.restore, ...changeProviders(run, 'restore', undo.stopsFirst)),
    ...when(run.plan.details.pausesClusters, unpauseClusters),
    { id: 'tidy', activity: 'removeProbes', title: "Remove this run's probes" },
  ];
}

function withdrawing({ plan }: ProvidersRun, step?: ProvidersUndo['asking'], id = 'withdraw'): Step[] {
  const title = 'Close the open pull requests, and delete their branches';
  return when(plan.details.git, { id, activity: 'withdrawOperatorChanges', title, args: { step } });
}
