/** Who did what to a fleet, as the clusters keep it. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { refOf } from '../../src/kube/objects.js';
import { UPGRADE } from '../../src/run/record/crd.js';
import { expectExit } from '../cli/support.js';
import { PATCH, startTeam } from '../console/support.js';
import { startService } from '../run/gates/support.js';
import { runCli } from '../support/cli.js';
import { startFleet } from './stand-ins.js';

const verified = (name) => ({ name: `${name}@example.com`, verified: true });

let team, service;
beforeAll(async () => {
  service = await startService();
  const gates = { smoke: { http: { url: `${service.url}/smoke` } } };
  team = await startTeam({ worker: () => ({ gates, approvals: [] }) });
});
afterAll(() => Promise.all([team?.stop(), service?.stop()]));

test("the history has a fleet's requester, approvers, controls and gates, without its workflow", async () => {
  const [olga, anna] = await Promise.all(['olga', 'anna'].map(team.as));
  const webs = [await team.web(), await team.web(), await team.web(), await team.web()];
  const [first, second, third, fourth] = webs.map(({ namespace, name }) => ({ cluster: 'lab', namespace, name }));
  const type = 'upgradeFleet';
  const input = {
    name: 'patches',
    requestedBy: 'root@laptop',
    reason: 'A patch',
    upgrade: { type: 'upgradeWorkloadCluster', ...PATCH, timeouts: { step: '15s' } },
    waves: [
      { name: 'one', clusters: [first], gatesAfterWave: ['smoke'] },
      { name: 'two', clusters: [{ ...second, cluster: 'dev' }, fourth], requireApproval: true },
      { name: 'three', clusters: [third], requireApproval: true },
    ],
  };
  webs[0].setFaults({ undrainable: ['workers'] });
  service.answers.set('/smoke', [412, 'errors are up']);
  const fleet = await startFleet(team, { ...input, ...(await olga.ask('/api/requests/sign', { type, input })) });
  const { run } = await fleet.until('blocked');
  const resume = () => olga.ask(`/api/runs/${run}/resume`, {});
  const history = async () => (await olga.ask(`/api/history?search=${run}`)).runs;
  const open = await waitFor('the record', async () => (await history()).find((each) => each.run === run));
  expect([open.requester, open.outcome]).toMatchObject([verified('olga'), undefined]);
  webs[0].setFaults({});
  await resume();
  await fleet.until(({ blocked }) => blocked?.cause.includes('errors are up'));
  service.answers.set('/smoke', [200]);
  await resume();
  await fleet.until('awaitingApproval');
  const skipped = `lab/${fourth.namespace}/web`;
  await fleet.send('skip', { clusters: [skipped], by: 'kim' });
  await fleet.send('approve', { by: 'lee' });
  await fleet.until(({ phase, step }) => phase === 'awaitingApproval' && step.id === 'three');
  await anna.approve(run);
  const { clusters, message } = await fleet.result();
  const answers = (await fleet.handle.fetchHistory()).events
    .flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? [])
    .map(({ data }) => JSON.parse(Buffer.from(data ?? '').toString() || 'null'));
  // A plan's versions decide which cluster goes first.
  const { gets, upgrade } = answers.findLast((answer) => answer?.state === 'pending');
  expect(gets).toMatchObject([{ version: upgrade.version }]);
  await team.client.workflowService.deleteWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: fleet.handle.workflowId },
  });

  const runs = await history();
  const recordOf = (wave) => runs.find((each) => each.run === clusters.find((row) => row.wave === wave).run);
  expect.soft(recordOf('one')).toMatchObject({ requester: { name: 'olga@example.com' } });
  expect.soft(recordOf('one').controls).toMatchObject([{ control: 'resume', ...verified('olga') }]);
  expect.soft(recordOf('two').approvals).toMatchObject([{ name: 'lee', verified: false }]);
  expect.soft(recordOf('three')).toMatchObject({ requester: verified('olga'), approvals: [verified('anna')] });
  expect(runs.filter((each) => each.type === type)).toMatchObject([
    {
      run,
      cluster: 'fleet:patches',
      requester: verified('olga'),
      outcome: 'done',
      approvals: [
        { wave: 'two', name: 'lee', verified: false },
        { wave: 'three', ...verified('anna') },
      ],
      controls: [
        { control: 'resume', ...verified('olga') },
        { control: 'resume', ...verified('olga') },
        { control: 'skip', name: 'kim', verified: false, clusters: skipped },
      ],
      gates: [
        { gate: 'smoke', wave: 'one', passed: false, cause: expect.stringContaining('errors are up') },
        { gate: 'smoke', wave: 'one', passed: true },
      ],
    },
  ]);
  const env = { TEMPORAL_ADDRESS: team.temporal.address, PAWL_TASK_QUEUE: team.taskQueue };
  const { stdout } = expectExit(await runCli(['history', '--search=fleet:patches'], { env }), 0);
  expect(stdout).toContain('approved by anna@example.com for wave three at');
  expect(stdout).toContain('gate "smoke" failed after wave one');
  expect(stdout).toContain(`skip of ${skipped} by kim (unverified)`);

  const { kube } = team.lab;
  const record = await kube.get({ ...UPGRADE, name: run });
  expect(record.status.conditions).toMatchObject([{ type: 'Ready', message }]);
  const { audit } = record.status;
  audit.approvals[1].wave = 'two';
  await kube.patch(refOf(record), 'merge', { status: { audit } }, { subresource: 'status' });
  await kube.patch(refOf(record), 'merge', { spec: { reason: `Not ${run}` } });
  expect((await history()).find((each) => each.run === run)).toMatchObject({
    requester: { verified: false },
    approvals: [{ verified: false }, { verified: false }],
  });
}, 300_000);
