import { durationMs } from '../api/duration.js';
import { Refusal } from '../api/errors.js';
import { LARGEST_FLEET_INPUT, overLimit } from '../api/limits.js';
import { requestOf } from '../api/options.js';
import { say } from '../api/reasons.js';
import type { MaintenanceWindow } from '../api/window.js';
import type { ClusterEntry } from '../config/clusters.js';
import { digestOf } from '../releases/digest.js';
import { type AskedWave, WaveAssigner } from './assigner.js';
import {
  type FleetUpgrade,
  MOST_MEMBERS,
  MOST_STAGED_MEMBERS,
  type StageInput,
  stagesOf,
  type UpgradeFleetInput,
  upgradesOf,
  type WaveInput,
} from './input.js';
import { requestDigestOf } from './review.js';
import { type FleetSettings, type FoundWorkload, keyOfMember, type ResolvedFleet } from './state.js';

const DEFAULT_TIMEOUTS = { approval: '7d', worker: '5m' };
/** The names are carried through every continue-as-new. */
const MOST_NAME_CHARACTERS = 150_000;
/** So are the waves, and their upgrades once more with exact versions. All must fit into one payload of 2 MB. */
const LARGEST_STAGED_WAVES = 400 * 1024;
const MOST_CAUSES = 50;

/**
 * Says which clusters each wave has, or refuses with every fault. A cluster is in one wave of a stage at most.
 * Where the answer has a `search`, ask again with what that has `found`.
 */
export function resolveWaves(input: UpgradeFleetInput, known: ClusterEntry[], found?: FoundWorkload[]): ResolvedFleet {
  const assigner = new WaveAssigner(known, found);
  const stages = stagesOf(input);
  const waves: ResolvedFleet['waves'] = [];
  for (const stage of stages) {
    if (stages.find(({ name }) => name === stage.name) !== stage)
      assigner.complain(
        'waves/same-stage-name',
        say`Two stages have the name "${{ stage: stage.name }}".`,
        'Rename one.',
      );
    waves.push(...wavesOf(input, stage, assigner, waves.length));
  }

  const rows = waves.flatMap((wave) => wave.members.map(keyOfMember));
  const keys = [...new Set(rows)];
  if (keys.length > MOST_MEMBERS || keys.join('').length > MOST_NAME_CHARACTERS) {
    const limits = `${MOST_MEMBERS} clusters, with ${MOST_NAME_CHARACTERS} characters in their names`;
    const message = say`The fleet has ${{ count: keys.length }} clusters, and one run takes at most ${limits}.`;
    assigner.complain('waves/too-many-clusters', message, 'Split it.');
  } else if (input.stages && rows.length > MOST_STAGED_MEMBERS) {
    const message = say`The stages' clusters add up to ${{ count: rows.length }}, and one run takes at most ${MOST_STAGED_MEMBERS}.`;
    assigner.complain('waves/too-many-in-stages', message, 'Put the later stages into a file of their own.');
  }
  const withoutMembers = input.stages ? waves.map(({ members: _, ...settings }) => settings) : [];
  const tooLarge =
    overLimit('The fleet, with each wave written out,', waves, LARGEST_FLEET_INPUT) ??
    overLimit('The list of waves, each with its upgrade,', withoutMembers, LARGEST_STAGED_WAVES);
  if (tooLarge) assigner.complain('waves/too-large', tooLarge.message, 'Split it.');
  const { causes, selectors, searched } = assigner;
  if (causes.length > 0) throw new Refusal(causes.slice(0, MOST_CAUSES));

  const clusters = [...searched].map(({ name, taskQueue }) => ({ cluster: name, taskQueue }));
  const search = !found && selectors.length > 0 ? { selectors, clusters } : undefined;
  return { settings: settingsOf(input, keys.length), waves, search };
}

/** `offset` is the number of waves in earlier stages. */
function wavesOf(
  input: UpgradeFleetInput,
  stage: StageInput,
  assigner: WaveAssigner,
  offset: number,
): ResolvedFleet['waves'] {
  const asked = askedWaves(input, stage);
  const requests = asked.map(({ upgrade }) => digestOf(requestOf(upgrade)));
  const fleetsRequest = input.upgrade && digestOf(requestOf(input.upgrade));

  assigner.beginStage();
  // Names go first, so that a label never pulls a cluster ahead of the wave that names it.
  const named = asked.map((wave) => assigner.takeNamed(wave));
  return asked.map((wave, index) => {
    if (asked.findIndex(({ name }) => name === wave.name) < index) {
      assigner.complain('waves/same-name', say`Two waves have the name "${{ wave: wave.name }}".`, 'Rename one.');
    }
    const request = requests[index] ?? '';
    return {
      name: wave.name,
      ...(stage.name && { stage: stage.name }),
      canary: wave.canary ?? isFirstOfSeveral(wave, asked),
      concurrency: wave.concurrency ?? stage.concurrency ?? input.concurrency ?? 1,
      soakMs: durationMs(wave.soak ?? stage.soak ?? input.soak ?? '0'),
      gates: wave.gatesAfterWave ?? stage.gatesAfterWave ?? input.gatesAfterWave,
      requireApproval: wave.requireApproval ?? stage.requireApproval ?? input.requireApproval ?? false,
      ...(wave.upgrade !== input.upgrade && { upgrade: wave.upgrade }),
      ...(request !== fleetsRequest && { versionsKeptBy: offset + requests.indexOf(request) }),
      members: [...(named[index] ?? []), ...assigner.takeLabelled(wave)],
    };
  });
}

/** Every stage's, in order. */
export function askedWavesOf(input: UpgradeFleetInput): AskedWave[] {
  return stagesOf(input).flatMap((stage) => askedWaves(input, stage));
}

/** What the clusters of each wave are asked for, with the window that applies to them. */
export function upgradesOfWaves(input: UpgradeFleetInput): FleetUpgrade[] {
  return askedWavesOf(input).map(({ upgrade }) => upgrade);
}

function askedWaves(fleet: UpgradeFleetInput, { name: stage, waves, upgrade, window }: StageInput): AskedWave[] {
  return waves.map((written, index) => {
    const wave: WaveInput = Array.isArray(written) ? { clusters: written } : written;
    const windows = [fleet.window ?? upgrade.window, window, wave.window].filter(
      Boolean,
    ) as Partial<MaintenanceWindow>[];
    const own = (wave.upgrade ?? wave.window ?? window ?? fleet.window) && {
      ...(wave.upgrade ?? upgrade),
      window: overlaid(windows),
    };
    const name = wave.name ?? `wave-${index + 1}`;
    return { ...wave, name: stage ? `${stage}/${name}` : name, upgrade: own ?? upgrade };
  });
}

/** A later window's hours win. No blackout is ever lifted. */
function overlaid(windows: Partial<MaintenanceWindow>[]): MaintenanceWindow | undefined {
  if (windows.length === 0) return undefined;
  return {
    timeZone: windows.findLast(({ timeZone }) => timeZone)?.timeZone ?? 'UTC',
    open: windows.findLast(({ open }) => open)?.open,
    blackouts: windows.flatMap(({ blackouts = [] }) => blackouts),
  };
}

/** Providers that went well say nothing of a Kubernetes version, so each type of upgrade has a canary of its own. */
function isFirstOfSeveral(wave: AskedWave, all: AskedWave[]): boolean {
  const alike = all.filter(({ upgrade }) => upgrade.type === wave.upgrade.type);
  return alike.length > 1 && alike[0] === wave;
}

function settingsOf(input: UpgradeFleetInput, size: number): FleetSettings {
  const { failureBudget = 0, planOnly = false, requestedBy, reason } = input;
  const { approval, worker } = { ...DEFAULT_TIMEOUTS, ...input.timeouts };
  return {
    upgrade: upgradesOf(input)[0] as FleetUpgrade,
    failureBudget:
      typeof failureBudget === 'number' ? failureBudget : Math.floor((Number.parseInt(failureBudget, 10) * size) / 100),
    planOnly,
    planDigest: input.planDigest,
    diff: input.diff,
    requestDigest: requestDigestOf(input),
    requestedBy,
    reason,
    approvalMs: durationMs(approval),
    workerMs: durationMs(worker),
  };
}
