import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { accessOf } from '../../lab/access.js';
import { startFaultProxy } from '../../lab/fault-proxy.js';
import { startLab } from '../../lab/lab.js';
import { KubeClient } from '../../src/kube/client.js';
import { unguarded } from '../../src/run/lock/table.js';
import { AUDIT_ANNOTATION, UPGRADE } from '../../src/run/record/crd.js';
import { readHistory } from '../../src/run/record/history.js';
import { recordGate, updateRecord } from '../../src/run/record/record.js';
import { loadStored, readStored } from './stored-run.js';

const { objects, publicKey } = readStored('0.2.0', 'team');
const link = { publicKeys: [publicKey] };
const crd = objects.find(({ metadata }) => metadata.name === 'upgrades.pawl.dev');
const signed = objects.filter(({ metadata }) => metadata.annotations?.[AUDIT_ANNOTATION]?.includes('statement'));
const PAUSE = { control: 'pause', at: '2027-01-02T00:00:00.000Z' };

let lab, proxy, kube;
beforeAll(async () => {
  lab = await startLab();
  proxy = await startFaultProxy(lab);
  kube = new KubeClient(accessOf({ server: proxy.server, ca: lab.ca, token: lab.token }));
  await lab.load([{ ...crd, metadata: { name: crd.metadata.name } }]);
  await loadStored(lab, signed);
});
afterAll(async () => {
  await proxy?.stop();
  await lab?.stop();
});

const entryOf = async (run) => (await readHistory(kube, { cluster: 'lab' }, link)).runs.find((it) => it.run === run);

/** Adds a control and a gate's verdict to a record, and expects its history to gain these and to lose nothing. */
async function writeTo({ metadata: { name: run }, status: { workflowId } }, gate: string) {
  const before = await entryOf(run);
  expect([before.requester, ...before.approvals].map(({ verified }) => verified)).toEqual([true, true]);
  const view = { run, workflowId, phase: 'finished', outcome: 'done', controls: [{ ...PAUSE, by: 'kim' }] };
  await updateRecord(kube, unguarded(kube), view, link);
  await recordGate(kube, unguarded(kube), run, { gate, point: 'before', passed: true });
  expect(await entryOf(run)).toEqual({
    ...before,
    controls: [...before.controls.filter(({ at }) => at !== PAUSE.at), { ...PAUSE, name: 'kim', verified: false }],
    gates: [...before.gates, { gate, point: 'before', passed: true, at: expect.any(String) }],
  });
  return lab.kube.get({ ...UPGRADE, name: run });
}

describe('a record of 0.2.0 keeps its whole audit', () => {
  test('in the annotation, where pawl may not update the CRD', async () => {
    proxy.intercept = ({ isWrite, path }) =>
      isWrite && path.includes('customresourcedef') ? { fail: 403 } : undefined;
    const { metadata, status } = await writeTo(signed[0], 'first');
    expect(status.audit).toBeUndefined();
    expect(JSON.parse(metadata.annotations[AUDIT_ANNOTATION]).gates).toMatchObject([{ gate: 'first' }]);
  });

  test('in typed fields, once pawl has updated the CRD', async () => {
    proxy.intercept = undefined;
    expect(signed).toHaveLength(3);
    for (const record of signed) {
      const {
        requester,
        approvals,
        endedAt,
        controls = [],
      } = JSON.parse(record.metadata.annotations[AUDIT_ANNOTATION]);
      const { metadata, status } = await writeTo(record, 'second');
      expect(metadata.annotations?.[AUDIT_ANNOTATION]).toBeUndefined();
      expect(status.audit).toMatchObject({ requester, approvals, endedAt, controls: [...controls, PAUSE] });
      expect(status.audit.fleet).toBe(record.spec.reason.match(/fleet-\S+/)?.[0]);
    }
  });
});
