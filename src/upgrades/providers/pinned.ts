import type { StepResult } from '../../api/activities.js';
import type { GitPin } from '../../run/delivery/plan.js';
import type { StepContext } from '../../run/operation.js';
import type { ImagePrefixes } from './install/admission.js';
import type { Installation } from './install/installation.js';
import { LITTLE, NO_COMMAND, type PullProbe } from './install/verify/probe-pod.js';

/** What a run of `upgradeProviders`, `ensureCertManager` or `rollbackUpgrade` saves. Fields are only ever added. */
export interface ProvidersPin {
  certManager?: Installation;
  /** For each hop, the providers that it moves or repairs, in provider order. */
  hops: Installation[][];
  /** Those providers as they were found. Installing this is the rollback. */
  snapshot: Installation[];
  /** Providers that are down, as the release that matches their CRDs has them. */
  revivals: Installation[];
  /** Read them with `savedProbesOf`. */
  pullProbes: (PullProbe | Pick<PullProbe, 'image' | 'namespace' | 'placement'>)[];
  imagePrefixes?: ImagePrefixes;
  provesIssuing: boolean;
  ignoresLeaders?: true;
  ignoreIssuers: string[];
  strategy: 'recreate' | 'rolling';
  pausesClusters: boolean;
  removesWebhookNamespace: boolean;
  /** It supersedes a run that had begun to change providers, and has that run's snapshot. */
  inherits: boolean;
  git?: GitPin;
}

export type Context = StepContext<ProvidersPin>;
export type Unfinished = Exclude<StepResult, { state: 'done' }>;

/** 0.1.0 saved no container with a probe. It gets one that passes the restricted Pod Security Standard. */
export function savedProbesOf({ pullProbes }: ProvidersPin): PullProbe[] {
  const securityContext = { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } };
  const container = {
    name: 'pull',
    command: NO_COMMAND,
    resources: { requests: LITTLE, limits: LITTLE },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
  return pullProbes.map((probe) =>
    'container' in probe ? probe : { ...probe, container, placement: { securityContext, ...probe.placement } },
  );
}

export interface HopArgs {
  hop: number | 'restore';
}

export function releasesOf({ pinned }: Context, { hop }: HopArgs): Installation[] {
  return hop === 'restore' ? pinned.snapshot : (pinned.hops[hop] ?? []);
}

/** Those of a hop's releases that pawl installs itself. */
export function installationsOf(context: Context, args: HopArgs): Installation[] {
  return releasesOf(context, args).filter(({ operator }) => !operator);
}

export function certManagerOf({ certManager }: ProvidersPin): Installation[] {
  return certManager ? [certManager] : [];
}

/** Each provider as the run leaves it. */
export function finalInstallations(hops: Installation[][]): Installation[] {
  return [...new Map(hops.flat().map((installation) => [installation.name, installation])).values()];
}
