/** What `pawl route` is asked and what it answers, and the inputs of the workflows `readEstate` and `previewUpgrades`. */
import { z } from 'zod';
import type { Cause } from './errors.js';
import { clusterName, FULL_KUBERNETES_VERSION, mapOf, shortText, waivers, workloadNamespace } from './options.js';
import { providerName, providerVersion } from './providers.js';
import type { Reason } from './reasons.js';
import type { Check, RunType } from './run.js';
import { labelSelector } from './selector.js';

const target = z
  .string()
  .max(100, { abort: true })
  .regex(
    new RegExp(`${FULL_KUBERNETES_VERSION.source}|^v?1\\.[1-9]\\d?$`),
    'expected a Kubernetes version such as "v1.36" or "v1.36.2"',
  )
  .overwrite((text) => text.replace(/^(?=\d)/, 'v'));

const scope = {
  kubernetesVersion: target.optional().describe('The Kubernetes that every workload cluster is to reach.'),
  providers: mapOf(providerName, providerVersion, 200).optional().describe('Versions to reach, by inventory name.'),
  namespace: workloadNamespace.optional().describe('Only the workload clusters of this namespace move.'),
  selector: labelSelector.optional().describe('Only the workload clusters whose Cluster has these labels move.'),
};

export const readEstateSchema = z.strictObject({ cluster: clusterName, ...scope });

export const goalSchema = z
  .strictObject({
    ...scope,
    contract: z
      .string()
      .regex(/^(latest|v\d{1,3}((alpha|beta)\d{1,3})?)$/, 'expected a contract such as "v1beta2", or "latest"')
      .optional(),
    workersSkipMinors: z.boolean().optional(),
    image: z.string().max(2000).includes('{version}', 'expected {version} in it, since it serves every hop').optional(),
    repair: z.boolean().optional(),
    waive: waivers.optional(),
  })
  .refine(
    (goal) => goal.kubernetesVersion || goal.contract || goal.providers,
    'it has no goal; give --kubernetes-version, --contract or a provider flag such as --core',
  );

export const MOST_PREVIEWED = 100;

export const previewUpgradesSchema = z.strictObject({
  cluster: clusterName,
  upgrades: z
    .array(
      z.strictObject({
        type: shortText.describe('The workflow of a run.'),
        input: mapOf(shortText, z.unknown(), 100).describe('Its input, without `cluster`.'),
      }),
    )
    .max(MOST_PREVIEWED)
    .describe(
      'Each is planned by itself, as things stand. Where the answers do not all fit into one result, it has the first ones.',
    ),
});

export type Goal = z.output<typeof goalSchema>;
export type ReadEstateInput = z.output<typeof readEstateSchema>;
export type PreviewUpgradesInput = z.output<typeof previewUpgradesSchema>;

/** What a plan says today. `checks` are those that refuse it, and its warnings. */
export interface Preview {
  checks: Check[];
  pointOfNoReturn?: string;
}

/** A management cluster or, with `namespace` and `name`, one of its workload clusters. */
export interface Place {
  cluster: string;
  namespace?: string;
  name?: string;
}

export interface StageMember extends Place {
  /** Kubernetes, or each provider and cert-manager that moves. */
  changes: { name: string; from?: string; to: string }[];
  machines: number;
  /** It is a management cluster too, so it rolls alone. */
  isManagement?: boolean;
  /** The input of its run. */
  upgrade: Record<string, unknown>;
}

export interface Stage {
  name: string;
  type: RunType;
  why: Reason[];
  /** How many it replaces, at today's replica counts. */
  machines: number;
  pointOfNoReturn?: string;
  clusters: StageMember[];
}

export type Located = Cause & Place;

export interface Route {
  goal: Goal;
  stages: Stage[];
  machines: number;
  /** Where that would be fewer. */
  machinesIfWorkersSkipMinors?: number;
  /** Why a management cluster has no route. `stages` leave it out. */
  blockers: Located[];
  /** What must be supplied or mended before a stage's plan passes. */
  needs: Located[];
  warnings: Located[];
  /** What pawl cannot know. */
  unknowns: Located[];
}
