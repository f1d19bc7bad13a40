import { describe, expect, test } from 'vitest';
import { planMarkOf } from '../../src/run/approvals.js';
import { readHistory } from '../../src/run/record/history.js';
import { digestOfPart, digestOfRequest, sign } from '../../src/run/statement.js';
import { keyPair } from './keys.js';

const { key, publicPem } = keyPair();
const ANNA = { sub: 'anna', name: 'anna', groups: ['sre'] };
const TYPE = 'upgradeWorkloadCluster';
const PLAN = 'a'.repeat(64);
const REQUEST = { namespace: 'shop', name: 'web', version: 'v1.33.1' };
const inMinutes = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString();

/** The entry of a run that is done. */
async function entryOf(audit, spec = {}, status = {}) {
  const record = {
    metadata: { name: 'run-1', annotations: { 'pawl.dev/audit': JSON.stringify(audit) } },
    spec: {
      ...{ type: TYPE, cluster: 'prod', request: REQUEST, planDigest: PLAN },
      ...{ requestedBy: 'anna', requestedAt: inMinutes(0), ...spec },
    },
    status: { conditions: [{ type: 'Ready', reason: 'Checked' }], ...status },
  };
  const kube = { page: async () => ({ items: [record] }) };
  return (await readHistory(kube, { cluster: 'prod' }, { publicKeys: [publicPem] })).runs[0];
}

const signedAs = async (act) => ({ name: 'anna', verified: true, statement: await sign(key, ANNA, act) });
const requesterWith = (options, standing) =>
  signedAs({ act: 'request', request: digestOfRequest(TYPE, { ...REQUEST, cluster: 'prod', ...options }), standing });

describe("a requester's statement", () => {
  const options = { requestedBy: 'anna@laptop', planDigest: PLAN.slice(0, 12), timeouts: { step: '1h' } };

  test('is verified in its own record', async () =>
    expect((await entryOf({ requester: await requesterWith(options), options })).requester.verified).toBe(true));

  test.each([
    { request: { ...REQUEST, version: 'v1.33.2' } },
    { type: 'rollbackWorkloadCluster' },
    { cluster: 'dev' },
    { reason: 'Another' },
    { planDigest: 'b'.repeat(64) },
    { requestedBy: 'ben' },
    { requestedAt: '2099-01-01T00:00:00Z' },
  ])('is not verified in a record with %j', async (spec) =>
    expect((await entryOf({ requester: await requesterWith(options), options }, spec)).requester.verified).toBe(false),
  );

  test('of 0.2.0 stays verified where the record shows what was signed', async () => {
    const ofConsole = { requester: await requesterWith({ requestedBy: 'anna', planDigest: PLAN, waive: ['skew'] }) };
    const ofSchedule = { requester: await requesterWith({ requestedBy: 'schedule weekly' }, true) };
    const scheduled = { workflowId: 'pawl/schedule/weekly-2027-03-02T09:00:00Z' };
    const entries = await Promise.all([
      entryOf(ofConsole, { waivers: ['skew: Too far.'] }),
      entryOf(ofSchedule, { requestedAt: inMinutes(99_999) }, scheduled),
      entryOf(ofConsole, { waivers: ['skew: Too far.'], planDigest: 'b'.repeat(64) }),
      entryOf(ofSchedule, { requestedAt: inMinutes(99_999) }, { workflowId: 'by-hand' }),
    ]);
    expect(entries.map(({ requester }) => requester.verified)).toEqual([true, true, false, false]);
  });
});

describe("a wave's statement", () => {
  const mark = planMarkOf({ digest: PLAN }, {});
  const member = { reason: 'Fleet run fleet-1' };
  async function verdicts(part, kept, spec) {
    const act = { act: 'approveWave', run: 'fleet-1', wave: 'all', parts: [digestOfPart(part)], requester: ANNA };
    const audit = { requester: { name: 'anna' }, approvals: [await signedAs(act)], ...kept };
    const { requester, approvals } = await entryOf(audit, { ...member, ...spec });
    return [requester.verified, approvals[0].verified];
  }
  const part = ['another', mark];

  test('is verified in the record of one of its plans, and in one of 0.2.0 if that was its only plan', async () => {
    expect(await verdicts(part, { part, options: {} })).toEqual([true, true]);
    expect(await verdicts([mark], {})).toEqual([true, true]);
  });

  test("is verified by the fleet that the record's typed audit names, whatever its reason says", async () => {
    const act = { act: 'approveWave', run: 'fleet-1', wave: 'all', parts: [digestOfPart([mark])] };
    const approvals = [await signedAs(act)];
    const isVerified = async (fleet, spec) =>
      (await entryOf(undefined, spec, { audit: { approvals, fleet } })).approvals[0].verified;
    expect([await isVerified('fleet-1', {}), await isVerified(undefined, member)]).toEqual([true, false]);
  });

  test.each([
    ['another plan', {}, { planDigest: 'b'.repeat(64) }],
    ['other waivers', { options: { waive: ['skew'] } }],
    ['a part that was not signed', { part: [mark] }],
    ['another fleet', {}, { reason: 'Fleet run fleet-2' }],
    ['an earlier run', {}, { requestedAt: inMinutes(-60) }],
    ['a run after its end', {}, { requestedAt: inMinutes(36 * 24 * 60) }],
  ])('is not verified with %s', async (_, kept, spec) =>
    expect(await verdicts(part, { part, options: {}, ...kept }, spec)).toEqual([false, false]),
  );
});

test("an approval or a control is verified only in its own run's record, and a control only once", async () => {
  const pause = async (run) => ({
    ...(await signedAs({ act: 'control', run, control: 'pause' })),
    ...{ control: 'pause', at: inMinutes(0) },
  });
  const own = await pause('run-1');
  const { approvals, controls } = await entryOf({
    approvals: await Promise.all(['run-1', 'run-2'].map((run) => signedAs({ act: 'approve', run, plan: PLAN }))),
    controls: [own, { ...own, at: inMinutes(1) }, await pause('run-1'), await pause('run-2')],
  });
  expect([...approvals, ...controls].map(({ verified }) => verified)).toEqual([true, false, true, false, true, false]);
});

test('a rollback in a record of 0.2.0 whose run is done was not carried out', async () => {
  const { controls } = await entryOf({ controls: [{ control: 'pause' }, { control: 'rollback' }] });
  expect(controls.map(({ refused }) => refused)).toEqual([undefined, 'The run ended before it took effect.']);
});
