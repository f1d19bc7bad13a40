import { z } from 'zod';
import { LARGEST_REQUEST, overLimit } from '../api/limits.js';
import {
  clusterName,
  duration,
  gateNames,
  mapOf,
  runOptions,
  shortText,
  timeout,
  workflowIdOf,
  workloadName,
  workloadNamespace,
} from '../api/options.js';
import { parseInput } from '../api/parse.js';
import { NOT_SHARED } from '../api/remedies.js';
import type { RunType } from '../api/run.js';
import { windowSchema } from '../api/window.js';
import { kindOf } from '../upgrades/index.js';
import type { Upgrade } from '../upgrades/kind.js';
import { OPERATIONS, operationOf } from '../upgrades/loaded.js';

export const MOST_MEMBERS = 2000;
/** In all stages together, where a cluster counts once for each. */
export const MOST_STAGED_MEMBERS = 5000;
/** Above MOST_MEMBERS, whose refusal says more. */
const MOST_NAMED = 10_000;
/** The result of each run that is open at once enters the fleet's history, whole plan and all. */
const MOST_AT_ONCE = 50;

const namespace = workloadNamespace.describe('The namespace of the Cluster.');
const name = workloadName.describe('The name of the Cluster.');

const namesWorkload = ({ type }: { type: RunType }) => Boolean(kindOf(type)?.perWorkloadCluster);

function sharedPartOf({ type, input }: Upgrade) {
  const fields = Object.entries(input.shape).filter(([key]) => !NOT_SHARED.includes(key));
  // A wave may give these instead.
  const names = namesWorkload({ type }) && { namespace: namespace.optional(), name: name.optional() };
  return z.strictObject({ type: z.literal(type), ...Object.fromEntries(fields), ...names });
}

const forms = OPERATIONS.toSorted((a, b) => Number(namesWorkload(a)) - Number(namesWorkload(b))).map(sharedPartOf);

/** A workflow's input without what names the cluster. */
export type FleetUpgrade = { type: RunType } & Record<string, unknown>;

const upgradeSchema = z
  .discriminatedUnion('type', forms as [(typeof forms)[number]])
  .superRefine((upgrade, context) => {
    // The workflow's own rules across fields, which its shape does not carry.
    const { type, ...request } = upgrade as FleetUpgrade;
    const names = namesWorkload({ type }) && { namespace: 'any', name: 'any' };
    const issues = operationOf(type).input.safeParse({ cluster: 'any', ...names, ...request }).error?.issues ?? [];
    for (const { code, message, path } of issues) if (code === 'custom') context.addIssue({ code, message, path });
    const objection = overLimit('it', request, LARGEST_REQUEST)?.message ?? operationOf(type).notInFleet?.(request);
    if (objection) context.addIssue({ code: 'custom', message: objection });
  }) as z.ZodType<FleetUpgrade>;

const label = z.string().regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'expected up to 63 letters, digits, ".", "_" and "-"');

const members = z
  .array(
    z.union(
      [clusterName, z.strictObject({ cluster: clusterName, namespace, name })],
      "expected a cluster's name (in quotes, if it is a number), or the keys cluster, namespace and name",
    ),
  )
  .min(1)
  .max(MOST_NAMED);

const labels = mapOf(shortText, z.union([z.string().max(600), z.number(), z.boolean()]).transform(String), 100);

const pacing = {
  concurrency: z
    .int()
    .min(1)
    .max(MOST_AT_ONCE)
    .optional()
    .describe('Clusters of a wave that are upgraded at once. Default: 1.'),
  soak: duration.optional().describe('How long a wave must stay healthy before the fleet goes on. Default: no check.'),
  gatesAfterWave: gateNames.describe(
    "Names of gates in the worker's configuration, which must pass after a wave's soak.",
  ),
  requireApproval: z.boolean().optional().describe('Wait for the update `approve` before a wave that has work.'),
};

const upgradeWithoutWindow = (owner: string) =>
  upgradeSchema.refine(({ window }) => !window, {
    error: `give it as the "window" of the ${owner} itself`,
    path: ['window'],
  });

const innerWindow = windowSchema
  .extend({ timeZone: windowSchema.shape.timeZone.unwrap().optional().describe("Default: the fleet's.") })
  .optional()
  .describe("As a run's `window`. Its `timeZone` and `open` win over the fleet's, and the blackouts of both apply.");

const waveSchema = z
  .strictObject({
    name: label.optional().describe('Default: `wave-N`.'),
    clusters: members
      .optional()
      .describe('Their names. A workload cluster is an object, unless `upgrade` gives its `namespace` and `name`.'),
    labels: labels
      .optional()
      .describe(
        'Clusters that have all of these labels and are in no other wave yet. `{}` is all the rest. One that a later wave names stays there.',
      ),
    workloadLabels: labels
      .optional()
      .describe(
        'Workload clusters whose Cluster has all of these labels, and that are in no other wave yet. `clusters` and `labels` then say in which management clusters to look. Default: in all.',
      ),
    except: z
      .array(z.string().min(1).max(400))
      .max(MOST_NAMED)
      .optional()
      .describe('Clusters that the labels pass over. With `workloadLabels`, also `CLUSTER/NAMESPACE/NAME`.'),
    limit: z.int().min(1).optional().describe('The labels take at most this many, in the order of their names.'),
    upgrade: upgradeWithoutWindow('wave')
      .optional()
      .describe("As the fleet's `upgrade` but without `window`, and in place of it for this wave."),
    window: innerWindow,
    canary: z
      .boolean()
      .optional()
      .describe(
        'Any failure in it halts the fleet, whatever the budget. Default: the first of several waves with the same type of upgrade.',
      ),
    ...pacing,
  })
  .refine(
    (wave) => wave.clusters || wave.labels || wave.workloadLabels,
    'give "clusters" or "labels", or "workloadLabels"',
  )
  .refine(
    (wave) => wave.labels || wave.workloadLabels || !(wave.except || wave.limit),
    '"except" and "limit" need "labels" or "workloadLabels"',
  );

const waves = z.array(z.union([members, waveSchema])).min(1);

const stageSchema = z.strictObject({
  name: label.optional().describe('Default: `stage-N`. Its waves are shown as `STAGE/WAVE`.'),
  upgrade: upgradeWithoutWindow('stage').describe("As the fleet's `upgrade` but without `window`."),
  window: innerWindow,
  waves: waves.max(1000).describe("As the fleet's `waves`. A cluster may be in one wave of each stage."),
  ...pacing,
});

const fleetFields = z.strictObject({
  name: label.optional().describe("For metrics. Lists and notifications show the run's cluster as `fleet:NAME`."),
  waves: waves
    .max(100)
    .optional()
    .describe(
      "In order. A plain list stands for `{clusters: list}`. A wave's `concurrency`, `soak`, `gatesAfterWave` and `requireApproval` win over the fleet's.",
    ),
  upgrade: upgradeSchema
    .optional()
    .describe(
      '`type`, the workflow of any run, and its input without `cluster`. Its `window` applies to the whole fleet.',
    ),
  stages: z
    .array(stageSchema)
    .min(1)
    .max(50)
    .optional()
    .describe(
      "In order, and in place of `waves` and `upgrade`. A stage's `concurrency`, `soak`, `gatesAfterWave` and `requireApproval` win over the fleet's.",
    ),
  window: windowSchema.optional().describe("As a run's `window`, for a fleet with `stages`."),
  ...pacing,
  failureBudget: z
    .union([z.int().min(0), z.string().regex(/^(100|\d{1,2})%$/)], 'expected a count, or a share such as "5%"')
    .optional()
    .describe(
      'How many clusters may be in trouble before the fleet halts: a count, or a share such as `10%`, rounded down. Default: 0.',
    ),
  planOnly: runOptions.planOnly,
  planDigest: runOptions.planDigest.describe(
    'Refuse any plan but the one with this digest, and hold each cluster to its part. Twelve characters are enough.',
  ),
  diff: z
    .boolean()
    .optional()
    .describe('Give the result `diffs`: the objects and fields that change, once for equal clusters.'),
  requestedBy: runOptions.requestedBy,
  reason: runOptions.reason,
  signed: runOptions.signed,
  timeouts: z
    .strictObject({
      approval: timeout.optional().describe('How long a wave waits for approval before the run ends. Default: 7d.'),
      worker: timeout
        .optional()
        .describe("How long a plan or health check waits on a cluster's own task queue. Default: 5m."),
    })
    .optional()
    .describe('Each is at least 1s.'),
});

const ONE_STAGE = ['waves', 'upgrade'] as const;

export const upgradeFleetSchema = fleetFields
  .superRefine((fleet, context) => {
    for (const key of ONE_STAGE) {
      if (!fleet.stages && !fleet[key])
        context.addIssue({ code: 'invalid_type', expected: 'nonoptional', path: [key] });
      if (fleet.stages && fleet[key])
        context.addIssue({ code: 'custom', message: 'with "stages", give it in each stage', path: [key] });
    }
    if (fleet.window && !fleet.stages)
      context.addIssue({ code: 'custom', message: 'without "stages", give it in "upgrade"', path: ['window'] });
  })
  .meta({ if: { required: ['stages'] }, else: { required: [...ONE_STAGE] } });

export type UpgradeFleetInput = z.output<typeof upgradeFleetSchema>;
export type StageInput = z.output<typeof stageSchema>;
export type WaveInput = z.output<typeof waveSchema>;

/** Each with its name. A fleet without `stages` is one, which has none. */
export function stagesOf({ stages, waves = [], upgrade }: UpgradeFleetInput): StageInput[] {
  const named = stages?.map((stage, index) => ({ ...stage, name: stage.name ?? `stage-${index + 1}` }));
  return named ?? [{ waves, upgrade: upgrade as FleetUpgrade }];
}

/** Each stage's own, then those of its waves. */
export function upgradesOf(input: UpgradeFleetInput): FleetUpgrade[] {
  return stagesOf(input).flatMap(({ upgrade, waves }) => [
    upgrade,
    ...waves.flatMap((wave) => (Array.isArray(wave) ? [] : (wave.upgrade ?? []))),
  ]);
}

export function parseFleet(written: unknown, what: string): UpgradeFleetInput {
  return parseInput(upgradeFleetSchema, written, what);
}

/** Equal for two inputs that ask the same of the same clusters, so that a repeated command finds its open run. */
export function fleetWorkflowIdOf({
  name,
  waves,
  upgrade,
  stages,
  planOnly,
  gatesAfterWave,
}: UpgradeFleetInput): string {
  const request = { cluster: name ?? 'fleet', waves, upgrade, stages, planOnly, gatesAfterWave };
  return workflowIdOf('upgradeFleet', request);
}
