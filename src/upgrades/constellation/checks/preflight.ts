/** The checks that are about the run as a whole, rather than one part of it. */

import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { isRejection } from '../../../kube/errors.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { failure, warning } from '../../checks.js';
import { describeSpec, isOurs, type Rollout, specOf } from '../cluster/node-version.js';
import type { Platform } from '../cluster/platform.js';
import type { History } from '../helm/history.js';
import type { ConstellationDetails, UpgradeConstellationInput } from '../input.js';
import type { Judged } from '../parts.js';
import type { ReleaseChange } from '../plan/release.js';
import { reaches } from '../versions.js';

type Input = Pick<UpgradeConstellationInput, 'consent' | 'yes' | 'planOnly'>;

export const IN_PROGRESS = 'in-progress';
export const NODE_OPERATOR = 'node-operator';

/** Dry runs of the writes. One that is rejected after the measurements have changed would leave no node able to join. */
export async function rehearse(kube: KubeClient, objects: KubeObject[]): Promise<Check[]> {
  const checks: Check[] = [];
  for (const object of objects) {
    await retryOnConflict(async () => {
      const resourceVersion = (await kube.get(refOf(object)))?.metadata.resourceVersion;
      if (!resourceVersion) await kube.create(object, { dryRun: true });
      else if (!object.immutable) {
        await kube.replace({ ...object, metadata: { ...object.metadata, resourceVersion } }, { dryRun: true });
      }
    }).catch((error: unknown) => {
      if (!isRejection(error)) throw error;
      const remedy = "Grant pawl's user this permission, or remove the cause that the API server names.";
      checks.push(failure('dry-run', error.message, remedy));
    });
  }
  return checks;
}

export function consentsOf(input: Input, releases: ReleaseChange[], loneMeasurements: Judged<unknown> | undefined) {
  const risks: Omit<ConstellationDetails['consents'][number], 'given'>[] = releases
    .filter(({ destructive }) => destructive)
    .map(({ pinned: { name } }) => ({ name, risk: `Upgrading ${name} can lose the resources that you made with it.` }));
  if (loneMeasurements?.change) {
    const risk = 'The measurements change while the image stays; if they are not its own, no new node can join.';
    risks.push({ name: 'measurements', risk });
  }
  return risks.map((each) => ({ ...each, given: Boolean(input.yes || input.consent?.includes(each.name)) }));
}

export function consentCheck({ name, risk }: ConstellationDetails['consents'][number], { planOnly }: Input): Check {
  const remedy = `Consent with --consent ${name}, or --yes.`;
  if (planOnly) return warning('consent', `${risk} ${remedy}`);
  return failure('consent', risk, remedy);
}

export function progressCheck({ nodeVersion }: Rollout, activity: string, accepted: boolean): Check {
  const whose = isOurs(nodeVersion) ? "pawl's earlier upgrade" : "Someone else's upgrade";
  const message = `${whose} to ${describeSpec(specOf(nodeVersion))} is in progress, waiting on ${activity}.`;
  if (accepted) return warning(IN_PROGRESS, message);
  return failure(IN_PROGRESS, message, 'Try again when it has ended, or use --wait-for-idle.');
}

export function operatorCheck({ cloud }: Platform): Check {
  const message = `No operator replaces the nodes of this cluster${cloud ? ` on ${cloud}` : ''}, so the new versions would only be noted.`;
  const onAws = ' The operator of v2.8 does it: to go there, first run with --skip-phases image,k8s.';
  return failure(
    NODE_OPERATOR,
    message,
    `You would have to replace each node yourself.${cloud === 'aws' ? onAws : ''}`,
  );
}

export function halfUpgraded(histories: Map<string, History>, releases: ReleaseChange[]): Check[] {
  return [...histories]
    .filter(([name, { interrupted }]) => interrupted && !releases.some(({ pinned }) => pinned.name === name))
    .map(([name]) => {
      const message = `An earlier run left ${name} half upgraded, and this one does not repair it. Ask for the services too.`;
      return warning('services', message);
    });
}

export function skewChecks(image: string, services: string | undefined): Check[] {
  if (services === undefined || reaches(services, minorOf(image))) return [];
  const message = `The image ${image} is a minor ahead of the services (${services}); upstream upgrades those first.`;
  return [warning('skew', message)];
}
