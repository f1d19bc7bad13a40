import { z } from 'zod';
import { clusterName, duration, mapOf, runId, runOptions, shortText } from '../../api/options.js';
import { providerName, providerVersion as version } from '../../api/providers.js';
import type { Plan, RunView } from '../../api/run.js';

const settingsOptions = {
  resetSettings: z.boolean().optional().describe('Install the plain release, without your settings.'),
  yes: z.boolean().optional().describe('Consent to losing settings that pawl cannot identify. It waives no check.'),
};

const certManagerOptions = {
  certManagerVersion: version
    .optional()
    .describe('Default: the configured one, else the one that goes with the core release.'),
  ignoreIssuers: z
    .array(shortText)
    .max(1000)
    .optional()
    .describe('Issuers that need not be ready afterwards: `NAME`, `NAMESPACE/NAME` or `LABEL=VALUE`.'),
};

const target = {
  contract: z
    .string()
    .max(30, { abort: true })
    .regex(
      /^(latest|current|v\d+((alpha|beta)\d+)?)$/,
      'expected a contract such as "v1beta2", or "current" or "latest"',
    )
    .optional()
    .describe(
      "Upgrade every provider to its newest release for this contract. `current` is the management cluster's own, and `latest` the newest. Not with `providers`.",
    ),
  providers: mapOf(providerName, version, 200)
    .optional()
    .describe('Versions by inventory name, such as `cluster-api` or `infrastructure-aws`.'),
  policy: z
    .strictObject({
      upTo: z
        .enum(['patch', 'minor'])
        .optional()
        .describe('`patch` keeps each provider on its minor version, and `minor` on its major.'),
      certManager: z
        .enum(['none', 'patch', 'minor'])
        .optional()
        .describe('How far cert-manager may move. Default: `upTo`.'),
      minAge: duration
        .optional()
        .describe('How old a release must be. One that its source does not date counts as old enough.'),
    })
    .optional()
    .describe('Limits what `contract` may choose.'),
  skipCertManager: z
    .boolean()
    .optional()
    .describe("cert-manager is someone else's: prove that it works, and change nothing."),
  ...certManagerOptions,
  ...settingsOptions,
};

const runningOptions = {
  strategy: z
    .enum(['auto', 'recreate', 'rolling'])
    .optional()
    .describe(
      '`rolling` keeps the controllers up, `recreate` stops them first, and `auto` rolls where that is safe. Default: `auto`.',
    ),
  pauseClusters: z.boolean().optional().describe('Pause every Cluster while providers change.'),
  hold: duration.optional().describe('How long the controllers must stay healthy after the upgrade. Default: 10s.'),
};

type Target = { contract?: string; providers?: Record<string, string> };
const namesProviders = ({ providers }: Target) => Object.keys(providers ?? {}).length > 0;
const notBoth = (input: Target) => input.contract === undefined || !namesProviders(input);
const NOT_BOTH = 'give "contract" or "providers", not both';

export const upgradeProvidersSchema = z
  .strictObject({ ...runOptions, ...target, ...runningOptions })
  .refine(notBoth, NOT_BOTH)
  .refine(
    (input) => input.contract !== undefined || namesProviders(input),
    'it has no target; give "contract" or "providers"',
  );

export const planUpgradeSchema = z
  .strictObject({
    cluster: clusterName,
    ...target,
    ...runningOptions,
    waive: runOptions.waive,
    supersede: runOptions.supersede,
    preview: z.boolean().optional().describe('With no target, false leaves out the preview of the newest plan.'),
  })
  .refine(notBoth, NOT_BOTH);

export const ensureCertManagerSchema = z.strictObject({ ...runOptions, ...certManagerOptions, ...settingsOptions });

export const rollbackUpgradeSchema = z.strictObject({
  ...runOptions,
  upgrade: runId
    .optional()
    .describe('The upgrade to undo: the last one that succeeded. It must be named if a later one has not.'),
  ...runningOptions,
});

export type UpgradeProvidersInput = z.output<typeof upgradeProvidersSchema>;
export type PlanUpgradeInput = z.output<typeof planUpgradeSchema>;
export type EnsureCertManagerInput = z.output<typeof ensureCertManagerSchema>;
export type RollbackUpgradeInput = z.output<typeof rollbackUpgradeSchema>;

export interface ObjectChange {
  /** Such as `Deployment capi-system/capi-controller-manager`. */
  object: string;
  /** `replace`: it cannot be updated in place, so it is deleted and created. */
  action: 'create' | 'update' | 'replace' | 'delete';
  /** What differs, a line each; never a Secret's value. */
  fields?: string[];
}

/** What happens to one provider, or to cert-manager. */
export interface ComponentChange {
  /** The inventory name, or `cert-manager`. */
  name: string;
  namespace: string;
  /** Absent where it is not installed. */
  from?: string;
  to: string;
  /** Where its manifest comes from. */
  source: string;
  /** The object through which the Cluster API Operator installs it, such as `CoreProvider capi-system/cluster-api`. */
  operator?: string;
  /** Images, flags, permissions, CRD versions, credentials and controllers that change, a line each. */
  highlights: string[];
  /** The user's settings that are kept, a line each. */
  settings: string[];
  objects: ObjectChange[];
}

/** One verified move of some providers. A long jump has several. */
export interface Hop {
  providers: ComponentChange[];
  /** CRDs whose objects are rewritten first. */
  migrations: { crd: string; objects: number }[];
}

/** `details` of the plans of `upgradeProviders`, `ensureCertManager` and `rollbackUpgrade`. */
export interface ProvidersDetails {
  /** The version at which each provider in the plan ends; as `providers` in an input, it asks for the same again. */
  targets: Record<string, string>;
  certManager: {
    /** `absent`: there is none, and this plan installs none. */
    managedBy: 'pawl' | 'external' | 'absent';
    /** The version at which it ends, where pawl manages it. */
    version?: string;
    change?: ComponentChange;
    /** How long it has to issue a certificate, where clusterctl's configuration says. */
    timeoutMs?: number;
  };
  hops: Hop[];
  strategy: 'recreate' | 'rolling';
  /** Whether `auto` takes `rolling`, and if not, why. */
  rolling: { qualifies: boolean; reason?: string };
  /** Providers were found down, and are first brought back up. */
  revives: boolean;
  /** The Clusters are paused during each hop. */
  pausesClusters: boolean;
  /** It supersedes a run that had begun to change providers. */
  inherits: boolean;
  /** Changes are made in Git. */
  git?: true;
}

/** How a run of these workflows turns back. With neither, it has left everything working and simply stops. */
export interface ProvidersUndo {
  /** Restore the snapshot. */
  restore?: boolean;
  /** Stop the controllers before that, although the run rolls. */
  stopsFirst?: true;
  /** Only this hop's scale-down has to be undone. */
  scaleUp?: number;
  /** The provider whose version the run was about to hand to the Operator. */
  asking?: { hop: number; name: string };
}

export interface ContractPlan {
  contract: string;
  providers: { name: string; namespace: string; type: string; current: string; next?: string; source: string }[];
  /** Why this plan cannot be applied, where it cannot. */
  obstacle?: string;
}

/** The result of `planUpgrade`. */
export interface UpgradeOverview {
  cluster: string;
  uid: string;
  /** The contract of the installed core provider. */
  contract?: string;
  /** One for each contract that the core provider can reach. Empty where the input names versions. */
  contracts: ContractPlan[];
  /** The preview of the input's target or, with none, of the newest contract that has something to do. */
  plan?: Plan<ProvidersDetails>;
  /** The contract that `plan` previews. */
  previewed?: string;
  /** Runs that hold a lock on the management cluster. */
  unfinished: RunView[];
  warnings: string[];
}
