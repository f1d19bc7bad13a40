/** The checks that are about the run as a whole, rather than one part of it. */

import { type Reason, say } from '../../../api/reasons.js';
import { advice, joined, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { isRejection } from '../../../kube/errors.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { retryOnConflict } from '../../../kube/writer.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { failure, finding, warning } from '../../../run/checks.js';
import { describeSpec, isOurs, type Rollout, specOf } from '../cluster/node-version.js';
import type { Platform } from '../cluster/platform.js';
import type { History } from '../helm/history.js';
import type { ConstellationDetails, UpgradeConstellationInput } from '../input.js';
import type { PlannedPart } from '../parts.js';
import type { ReleaseChange } from '../plan/release.js';
import { reaches } from '../versions.js';

type Input = Pick<UpgradeConstellationInput, 'consent' | 'yes' | 'planOnly'>;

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
      checks.push(failure('dry-run/rejected', say`${{ error: error.message, object: error.object }}`, remedy));
    });
  }
  return checks;
}

export function consentsOf(
  input: Input,
  releases: ReleaseChange[],
  loneMeasurements: PlannedPart<unknown> | undefined,
) {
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
  const remedy = advice`Consent with ${option('consent', [name])}, or ${option('yes', true)}.`;
  const code = name === 'measurements' ? 'consent/measurements' : 'consent/destructive-chart';
  return finding(planOnly ? 'warn' : 'fail', code, say`${{ risk, part: name }}`, remedy);
}

export function progressCheck({ nodeVersion }: Rollout, work: Reason, accepted: boolean): Check {
  const ours = isOurs(nodeVersion);
  const code = ours ? 'in-progress/own-upgrade' : 'in-progress/other-upgrade';
  const text = say`${ours ? "pawl's earlier" : "Someone else's"} upgrade to ${{ spec: describeSpec(specOf(nodeVersion)) }} is in progress, waiting on ${work}.`;
  if (accepted) return warning(code, text);
  return failure(code, text, advice`Try again when it has ended, or use ${option('waitForIdle', true)}.`);
}

export function operatorCheck({ cloud }: Platform): Check {
  const text = say`No operator replaces the nodes of this cluster${cloud ? say` on ${{ cloud }}` : ''}, so they would keep their old versions.`;
  const onAws =
    cloud === 'aws' && 'The operator of v2.8 does it: first upgrade only the services, with --skip-phases image,k8s.';
  return failure('node-operator/absent', text, joined(['You would have to replace each node yourself.', onAws]));
}

export function halfUpgraded(histories: Map<string, History>, releases: ReleaseChange[]): Check[] {
  return [...histories]
    .filter(([name, { interrupted }]) => interrupted && !releases.some(({ pinned }) => pinned.name === name))
    .map(([release]) => {
      const text = say`An earlier run left ${{ release }} half upgraded, and this one does not repair it. Ask for the services too.`;
      return warning('services/half-upgraded', text);
    });
}

export function skewChecks(image: string, services: string | undefined): Check[] {
  if (services === undefined || reaches(services, minorOf(image))) return [];
  const text = say`The image ${{ image }} is a minor ahead of the services (${{ services }}); upstream upgrades those first.`;
  return [warning('skew/image-ahead', text)];
}
