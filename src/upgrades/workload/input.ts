import { z } from 'zod';
import {
  clusterName,
  coreDNSVersion,
  duration,
  FULL_KUBERNETES_VERSION,
  workloadName as name,
  workloadNamespace as namespace,
  runOptions,
  shortText,
  kubernetesVersion as version,
  waivers,
} from '../../api/options.js';
import type { Check } from '../../api/run.js';
import type { MaintenanceWindow, WindowState } from '../../api/window.js';
import { type AddonTime, requestedAddons } from '../../config/addons.js';
import { className, poolImages } from '../../config/workloads.js';
import { VERSION_PLACEHOLDER } from './names.js';

const ALIAS = /^(latest-patch|next-minor|v?(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3}))$/;

const target = z
  .string()
  .max(100, { abort: true })
  .regex(
    new RegExp(`${FULL_KUBERNETES_VERSION.source}|${ALIAS.source}`),
    'expected a Kubernetes version such as "v1.33.4" or "v1.33", or "latest-patch" or "next-minor"',
  )
  .overwrite((text) => text.replace(/^(?=\d)/, 'v'));

const image = z.string().min(1).max(2000);

const settingSchema = z.strictObject({
  path: z
    .string()
    .min(1)
    .max(500)
    .describe(
      "A field below the machine template's `spec.template.spec`, such as `rootVolume.size`. For a MachinePool, below " +
        "the `spec` of the provider's pool. After `bootstrap.`, a field of the bootstrap configuration. For a ClusterClass cluster, a variable.",
    ),
  value: z.unknown().describe("Text is read as the field's own type. `null` removes the field."),
  target: shortText.optional().describe('`control-plane`, or the name of one pool. Default: all of them.'),
  at: version.optional().describe('The hop at which it applies. Default: the last, or each if it has `{version}`.'),
});

export const upgradeWorkloadClusterSchema = z
  .strictObject({
    ...runOptions,
    namespace: namespace.describe("The namespace of the workload cluster's Cluster object."),
    name: name.describe("The name of the workload cluster's Cluster object."),
    version: target
      .optional()
      .describe('The Kubernetes version to reach: `v1.33.4`, `v1.33`, `latest-patch` or `next-minor`.'),
    image: image.optional().describe('The machine image to reach. With `{version}` in it, it serves every hop.'),
    images: poolImages,
    class: className.describe(
      'The ClusterClass to move to, as `[NAMESPACE/]NAME`, in one write with the version. Default namespace: that of the present class.',
    ),
    coreDNS: coreDNSVersion
      .optional()
      .describe("The CoreDNS to reach, or `kubeadm` for each hop's own. Alone, it replaces no Machine."),
    via: z
      .array(
        z.strictObject({
          version: version.describe('Of this hop.'),
          image: image.optional().describe('Of this hop.'),
          images: poolImages.describe('Of this hop.'),
          addons: requestedAddons.optional().describe('Of this hop.'),
          class: className.describe('Of this hop.'),
          coreDNS: coreDNSVersion.optional().describe('Of this hop.'),
        }),
      )
      .max(20)
      .optional()
      .describe('A version, and its image, for each minor on the way. Those already passed are skipped.'),
    workersSkipMinors: z
      .boolean()
      .optional()
      .describe(
        "Move the control plane through each minor, and the workers only as often as the kubelet's skew demands.",
      ),
    addons: requestedAddons
      .optional()
      .describe(
        "Values for the configuration's add-ons, by name. One with `{version}` in it serves every hop, and `null` leaves the add-on out.",
      ),
    set: z.array(settingSchema).max(200).optional().describe('Other fields to change. They apply after `image`.'),
    repair: z
      .boolean()
      .optional()
      .describe(
        'In each bootstrap configuration, drop what the target has removed, and move the old version where it is text.',
      ),
    imageVariable: shortText
      .optional()
      .describe("The ClusterClass variable that holds the image. Default: the one that the class's patches use."),
    rotate: z.boolean().optional().describe('Roll machines onto the templates that were edited in place.'),
    order: z
      .array(shortText)
      .max(1000)
      .optional()
      .describe('Pools to roll first. Then MachineDeployments by name, then MachinePools by name.'),
    concurrency: z.int().min(1).optional().describe('How many pools roll at once. Default: 1.'),
    keepTemplates: duration.optional().describe('How long a template that pawl made is kept once unused. Default: 7d.'),
    inspect: z
      .boolean()
      .optional()
      .describe(
        "Look inside the workload cluster for what would break, with its kubeconfig Secret. Default: only if that is Cluster API's own.",
      ),
    readNodes: z
      .boolean()
      .optional()
      .describe("Verify a MachinePool that reports no kubelets by its Nodes, with the Cluster's kubeconfig Secret."),
  })
  .refine(
    (input) =>
      input.version ||
      input.class ||
      input.coreDNS ||
      input.image ||
      input.images?.length ||
      input.set?.length ||
      input.rotate ||
      Object.values(input.addons ?? {}).some(Boolean),
    {
      error: 'give at least one of version, class, image, coreDNS, set, addons and rotate',
    },
  )
  .refine((input) => input.version || !JSON.stringify(input.addons ?? {}).includes(VERSION_PLACEHOLDER), {
    error: '{version} needs a version to stand for',
    path: ['addons'],
  })
  .refine((input) => input.version || !input.via?.length, { error: 'it needs a version to lead to', path: ['via'] });

export type UpgradeWorkloadClusterInput = z.output<typeof upgradeWorkloadClusterSchema>;
export type Setting = z.output<typeof settingSchema>;

export interface WorkloadDetails {
  namespace: string;
  name: string;
  /** Of the Cluster. Absent from the plans of earlier releases. */
  clusterUid?: string;
  /** The cluster is changed through `spec.topology`. */
  topology: boolean;
  /** Under a ClusterClass: `spec.topology.version`, where the control plane does not have that yet. */
  headingFor?: string;
  /** The control plane's version at the start. */
  from?: string;
  /** The exact version, where the request may give an alias. */
  to?: string;
  /** `changesMinor` is absent from the plans of pawl 0.1.0. */
  hops: {
    version?: string;
    changesVersion: boolean;
    changesMinor?: boolean;
    addons?: AddonTime[];
    workersStay?: true;
  }[];
  /** In the order in which they roll. */
  pools: string[];
  concurrency: number;
  /** How many Machines each hop replaces. This and the next two are absent from the plans of earlier releases. */
  machines?: number[];
  diff?: ObjectDiff[];
  /** How many Machines go in all, with and without `workersSkipMinors`. Present where the two differ. */
  skipping?: { used: boolean; with: number; without: number };
  /** `now` is when the plan was made. */
  window?: MaintenanceWindow & { now: WindowState };
  /** Changes are made in Git. */
  git?: true;
}

/** A new template against the one that it replaces, or a provider's pool or a Cluster's variables against today's. */
export interface ObjectDiff {
  /** From 1. */
  hop: number;
  object: string;
  fields: string[];
}

export const checkWorkloadClusterSchema = z.strictObject({
  cluster: clusterName,
  namespace: namespace.describe("The namespace of the workload cluster's Cluster object."),
  name: name.describe("The name of the workload cluster's Cluster object."),
  version: target.describe('The Kubernetes version to check for: `v1.33.4`, `v1.33`, `latest-patch` or `next-minor`.'),
  waive: waivers.optional().describe('Names of checks to pass over, each perhaps with `:SUBJECT`.'),
});

export type CheckWorkloadClusterInput = z.output<typeof checkWorkloadClusterSchema>;

/** The result of `checkWorkloadCluster`. */
export interface VersionReport {
  cluster: string;
  uid: string;
  namespace: string;
  name: string;
  from: string;
  to: string;
  /** Every check could be made, and none failed, or it was waived. */
  clear: boolean;
  checks: Check[];
}

export interface WorkloadUndo {
  /** The hop that the run was in. */
  hop: number;
  /** Roll back to where that hop began. */
  restore: boolean;
  /** The add-ons that go back too. */
  addons?: string[];
}

export const checkTemplatesSchema = z
  .strictObject({
    cluster: clusterName,
    namespace: namespace.optional().describe('Default: every namespace.'),
    name: name.optional().describe("Only this Cluster's templates."),
    failOnDrift: z
      .boolean()
      .optional()
      .describe('False returns the report where it would fail with it. Default: true.'),
  })
  .refine((input) => input.namespace || !input.name, { error: 'it needs a namespace', path: ['name'] });

export type CheckTemplatesInput = z.output<typeof checkTemplatesSchema>;

export interface EditedTemplate {
  template: string;
  /** The Clusters of the machines that differ. */
  clusters: string[];
  /** How many machines differ, and how many name the template. */
  differing: number;
  machines: number;
  /** Paths below `spec.template.spec`. Never values, since a bootstrap template can hold secrets. */
  fields: string[];
  /** One of the machines that differ. */
  example: string;
}

/** What the API server said to a dry run of an edit. `guarded`: pawl's guard denied it. */
export interface KindVerdict {
  kind: string;
  group: string;
  edits: 'accepted' | 'refused' | 'guarded' | 'unknown';
  /** For `unknown`: why. */
  reason?: string;
}

/** The result of `checkTemplates`. */
export interface TemplateReport {
  cluster: string;
  uid: string;
  templates: number;
  machines: number;
  /** Drift: machines differ from the template that they name. */
  edited: EditedTemplate[];
  /** No difference shows, but there is a sign of an edit. */
  suspect: { template: string; reason: string }[];
  kinds: KindVerdict[];
  unused: { template: string; madeByPawl: boolean }[];
  /** Templates that carry the guard's emergency annotation. */
  exempt: string[];
  /** How many entries were left out of these lists to keep the report small. */
  omitted: number;
}

export const guardTemplatesSchema = z
  .strictObject({
    cluster: clusterName,
    mode: z.enum(['deny', 'warn']).optional().describe('What happens to an edit. Default: deny.'),
    remove: z.boolean().optional().describe('Take the guard away.'),
    planOnly: runOptions.planOnly,
  })
  .refine((input) => !(input.mode && input.remove), { error: 'give either mode or remove' });

export type GuardTemplatesInput = z.output<typeof guardTemplatesSchema>;

/** The result of `guardTemplates`. */
export interface GuardResult {
  cluster: string;
  uid: string;
  mode: 'deny' | 'warn' | 'removed';
  /** With `planOnly`: whether it would change anything. */
  changed: boolean;
  /** A dry run of an edit was seen to be denied or, for the other modes, no longer denied. */
  verified: boolean;
  /** With `planOnly`: the policy and its binding. */
  objects?: object[];
}
