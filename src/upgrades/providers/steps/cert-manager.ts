import type { StepResult } from '../../../api/activities.js';
import { concurrently } from '../../../kube/concurrently.js';
import { slot } from '../../../run/memory.js';
import { DONE } from '../../../run/step-result.js';
import { speedUpElections } from '../cert-manager/election.js';
import { probeIssuing } from '../cert-manager/probe.js';
import { converge } from '../install/converge.js';
import { crdsOf } from '../install/installation.js';
import { migrate } from '../install/migrate.js';
import { prune } from '../install/prune.js';
import { awaitInstalled } from '../install/verify/drift.js';
import { type Context, certManagerOf } from '../pinned.js';

/** Once cert-manager has been seen installed, waiting for the certificate does not read it all again. */
const seen = slot('call', () => ({ installed: false }));

export function migrateCertManager(context: Context): Promise<StepResult> {
  return migrate(context, crdsOf(certManagerOf(context.pinned)));
}

/** In place: its Deployments roll, so its webhook keeps answering. */
export function installCertManager(context: Context): Promise<StepResult> {
  return converge(context, certManagerOf(context.pinned));
}

export async function verifyCertManager(context: Context): Promise<StepResult> {
  if (!context.memory.get(seen).installed) {
    const result = await awaitInstalled(context, certManagerOf(context.pinned));
    if (result.state === 'waiting') await speedUpElections(context);
    if (result.state !== 'installed') return result;
    // Only now, since the old pods needed it until they went.
    await concurrently(certManagerOf(context.pinned), (each) => prune(context, each, each.dropped));
    context.memory.get(seen).installed = true;
  }
  return context.pinned.provesIssuing ? probeIssuing(context) : DONE;
}
