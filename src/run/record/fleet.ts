import type { FleetRecord } from '../../api/fleet-record.js';
import type { Audit } from '../../api/history.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { retryOnConflict } from '../../kube/writer.js';
import { unguarded } from '../lock/table.js';
import { migratedRecord } from '../migration.js';
import { updateAudit } from './audit.js';
import { UPGRADE } from './crd.js';
import { readinessOf } from './ready-condition.js';
import { labelsOfRecord, showStatus } from './record.js';

/** Writes the whole record, without a lock. Its reader checks the statements. A cluster with no records gets none. */
export async function writeFleetRecord(kube: KubeClient, record: FleetRecord): Promise<void> {
  const { view, summary, approvals, gates, input, ending } = record;
  const { run, type, cluster, requester, requestedBy, startedAt, reason, phase, outcome, step, workflowId } = view;
  const controls = record.controls.map(({ by, ...entry }) => ({ ...entry, name: by, verified: false }));
  const audit: Audit = { requester, approvals, controls, gates, options: input, endedAt: outcome && view.since };
  // A fleet that is done may have left clusters in trouble.
  const readiness = { ...readinessOf(view), ...(ending && { message: ending }) };
  const writer = unguarded(kube);
  await retryOnConflict(async () => {
    const written = await writer.applyOwn({
      ...UPGRADE,
      metadata: { name: run, labels: labelsOfRecord(view) },
      spec: { type, cluster, requestedBy, requestedAt: startedAt, reason, summary },
    });
    const audited = await updateAudit(kube, writer, migratedRecord(written), audit);
    await showStatus(writer, audited, readiness, { phase, step: outcome ? undefined : step?.id, workflowId });
  }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  });
}
