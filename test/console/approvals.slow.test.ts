import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { waitFor } from '../../lab/wait.js';
import { refOf } from '../../src/kube/objects.js';
import { CONFIG_MAP } from '../../src/kube/types.js';
import { freePort } from '../../src/lib/tools/process.js';
import { UPGRADE } from '../../src/run/record/crd.js';
import { sign, standingOn } from '../../src/run/statement.js';
import { triggerSchedule } from '../../src/service/schedule/trigger.js';
import { historyLines } from '../../src/terminal/history.js';
import { expectExit, jsonOf } from '../cli/support.js';
import { fleetOf, startFleet, statesOf } from '../fleet/stand-ins.js';
import { runCli, startCli } from '../support/cli.js';
import { refusals, waitingOn } from '../upgrades/workload/support.js';
import { textsIn } from '../workflows/replay/decoded.js';
import { keyPair } from './keys.js';
import { clientOf, PATCH, startTeam } from './support.js';

const TYPE = 'upgradeWorkloadCluster';
const ANNA = { sub: 'anna', name: 'anna@example.com', groups: ['sre'] };
const verified = (name) => ({ name: `${name}@example.com`, verified: true });

let team;
let olga;
let anna;
let ben;

beforeAll(async () => {
  const approvals = [
    { labels: { env: 'prod' }, groups: ['sre'] },
    { labels: { env: 'bank' }, count: 2, notRequester: false },
  ];
  const named = (lab, env) => ({ kubeconfig: lab.kubeconfig, labels: { env } });
  const clustersOn = (lab) => ({ dev: named(lab, 'dev'), bank: named(lab, 'bank'), archive: named(lab, 'dev') });
  team = await startTeam({ worker: (lab) => ({ approvals, clusters: clustersOn(lab) }) });
  [olga, anna, ben] = await Promise.all(['olga', 'anna', 'ben'].map(team.as));
});

afterAll(async () => {
  await team?.stop();
  expect(team.faults).toEqual([]);
});

const kubeletsOf = async (web) => [...new Set((await web.fleet()).map((each) => each.split(' ')[1]))].join();
const recordOf = async (run, cluster = 'lab') =>
  (await olga.ask(`/api/history?${new URLSearchParams({ cluster, search: run })}`)).runs[0];
const withSigned = async (person, type, input) => ({
  ...input,
  ...(await person.ask('/api/requests/sign', { type, input })),
});
const envIn = (home) => ({ TEMPORAL_ADDRESS: team.temporal.address, PAWL_TASK_QUEUE: team.taskQueue, PAWL_HOME: home });

test('a run waits for someone of the right group who has not asked for it, and its record says who did what', async () => {
  const web = await team.web({ deployments: { workers: 2 } });
  web.setFaults({ undrainable: ['workers'] });
  const mark = team.lab.audit.mark();
  const { run, workflowId } = await ben.start({ ...web.input, reason: '=CVE-1, "urgent"', requestedBy: 'anna' });
  const page = await ben.until(run, 'awaitingApproval');
  expect(page.offers[0]).toMatchObject({ control: 'approve', obstacle: expect.stringMatching(/^ben.* asked for/) });
  const notice = await waitFor('the notice', () => team.webhook.notices.find((each) => each.run === run));
  expect(notice).toMatchObject({ url: `${team.url}/runs/${run}`, text: expect.stringContaining('CVE-1') });

  await expect(ben.approve(run)).rejects.toThrow('asked for this run');
  await expect((await team.as('lars')).approve(run)).rejects.toThrow('in none of the groups');
  expect(await team.lab.audit.writesSince(mark).then((all) => all.filter(({ dryRun }) => !dryRun))).toEqual([]);

  await anna.approve(run);
  await team.attach(workflowId).until(waitingOn(/workers/));
  await olga.ask(`/api/runs/${run}/pause`, {});
  await olga.until(run, 'paused');
  await team.attach(workflowId).send('resume', { by: 'anna@example.com' });
  web.setFaults({});
  const { status } = await olga.until(run, 'finished');
  expect([status.outcome, await kubeletsOf(web)]).toEqual(['done', 'v1.33.1']);
  expect(status.steps.filter(({ startedAt, endedAt }) => !(startedAt <= endedAt))).toEqual([]);

  const at = expect.stringMatching(/^20\d\d-.*Z$/);
  expect(await recordOf(run)).toMatchObject({
    requester: verified('ben'),
    reason: '=CVE-1, "urgent"',
    planDigest: page.digest,
    approvals: [{ ...verified('anna'), at }],
    controls: [
      { control: 'pause', ...verified('olga'), at },
      { control: 'resume', name: 'anna@example.com', verified: false, at },
    ],
    outcome: 'done',
    endedAt: at,
  });
  expect(await olga.ask(`/api/history.csv?cluster=lab&search=${run}`)).toContain(`"'=CVE-1, ""urgent"""`);

  const payloads = JSON.stringify(textsIn(await team.attach(workflowId).handle.fetchHistory()));
  const [statement] = (await recordOf(run)).approvals.map((each) => each.statement);
  expect(payloads).toContain(statement);
  for (const { token } of [olga, anna, ben]) expect(payloads).not.toContain(token);
  expect((await clientOf(team.url, statement).send('/api/me')).status).toBe(401);

  const { status: stored } = await team.lab.kube.get({ ...UPGRADE, name: run });
  expect(stored.audit.approvals).toMatchObject([{ email: 'anna@example.com' }]);

  const invented = { name: 'cto', verified: true };
  const audit = JSON.stringify({ requester: invented, approvals: [invented, { ...invented, statement }] });
  await team.lab.kube.patch({ ...UPGRADE, name: run }, 'merge', {
    metadata: { annotations: { 'pawl.dev/audit': audit } },
  });
  const unverified = { name: 'cto', verified: false };
  expect(await recordOf(run)).toMatchObject({ requester: unverified, approvals: [unverified, verified('anna')] });
});

describe('straight through Temporal', () => {
  test('a request that is not signed, or is signed for another input, is refused but may plan', async () => {
    const web = await team.web();
    expect(refusals(await team.run(TYPE, { ...web.input, requestedBy: 'olga' }))).toEqual(['requester']);
    const signed = await withSigned(olga, TYPE, web.input);
    expect(refusals(await team.run(TYPE, { ...signed, version: 'v1.33.2' }))).toEqual(['requester']);
    expect(refusals(await team.run(TYPE, { ...web.input, planOnly: true }))).toBe('planned');
    expect(await kubeletsOf(web)).toBe('v1.33.0');
  });

  test("only the console's statement for this run and this plan approves", async () => {
    const web = await team.web();
    const run = await team.start(TYPE, await withSigned(olga, TYPE, web.input));
    const { run: id, plan } = await run.until('awaitingApproval');
    const act = { act: 'approve', run: id, plan: plan.digest };
    await expect(run.send('approve', { by: ANNA.name })).rejects.toThrow('not signed');
    for (const statement of await Promise.all([
      'nonsense',
      sign(keyPair().key, ANNA, act),
      sign(team.key, ANNA, { ...act, run: 'another' }),
      sign(team.key, ANNA, { ...act, plan: 'another' }),
      sign(team.key, ANNA, { act: 'control', run: id, control: 'approve' }),
    ]))
      await expect(run.send('approve', { statement })).rejects.toThrow('cannot verify');
    await run.send('approve', await anna.ask(`/api/runs/${id}/approve/sign`, { digest: plan.digest }));
    expect((await run.result()).outcome).toBe('done');
  });

  test('a state that the caller hands in is refused', async () => {
    const web = await team.web();
    const args = [web.input, { state: { view: { phase: 'running' } } }];
    const starting = team.client.workflow.execute(TYPE, { taskQueue: team.taskQueue, workflowId: 'carried', args });
    await expect(starting).rejects.toMatchObject({ cause: { message: 'A workflow takes one argument.' } });
  });

  test('a successor needs its own approval, and until then the run goes on', async () => {
    const web = await team.web();
    web.setFaults({ undrainable: ['workers'] });
    const first = await olga.start(web.input);
    await anna.approve(first.run);
    await team.attach(first.workflowId).until(waitingOn(/workers/));
    await olga.ask(`/api/runs/${first.run}/pause`, {});
    await olga.until(first.run, 'paused');
    const input = { ...web.input, version: 'v1.33.2', supersede: first.run };
    expect(refusals(await team.run(TYPE, input))).toEqual(['requester']);
    const { run } = await olga.start(input);
    await olga.until(run, 'awaitingApproval');
    await olga.until(first.run, 'paused');
    web.setFaults({});
    await anna.approve(run);
    expect((await olga.until(run, 'finished')).status.outcome).toBe('done');
    expect((await recordOf(first.run)).outcome).toBe('superseded');
  });
});

test('a run whose workflow was terminated is shown so, and then as the one that has taken it over', async () => {
  const web = await team.web();
  web.setFaults({ undrainable: ['workers'] });
  const input = { ...web.input, cluster: 'dev', timeouts: { lease: '2s' } };
  const { run, workflowId } = await olga.start(input);
  await team.attach(workflowId).until(waitingOn(/workers/));
  await team.attach(workflowId).handle.terminate();
  await waitFor('its end', async () => (await olga.ask(`/api/runs/${run}`)).terminated);
  const listed = await waitFor('the list to show it', async () =>
    (await olga.ask('/api/runs')).runs.find(
      (each) => each.run === run && (each.terminated || each.phase !== 'running'),
    ),
  );
  expect(listed).toMatchObject({ terminated: true, phase: 'running' });
  const pawl = (...args) => runCli(args, { env: envIn(team.lab.dir) });
  const [list, status] = await Promise.all([pawl('list', '-o', 'json'), pawl('status', run)]);
  expect(jsonOf(list).runs.find((each) => each.run === run)).toMatchObject({ unfinished: true, terminated: true });
  expect(expectExit(status, 3).stdout).toMatch(new RegExp(`terminated while running.*pawl resume ${run}`, 's'));
  web.setFaults({});
  await team.start(TYPE, { ...input, adopt: { run, action: 'resume' } });
  expect((await olga.until(run, 'finished')).status.outcome).toBe('done');
});

test('a count of two takes two people', async () => {
  const web = await team.web();
  const run = await team.start(TYPE, { ...web.input, cluster: 'bank' });
  const { run: id } = await run.until('awaitingApproval');
  expect(await anna.approve(id)).toContain('still needs 1 more approval');
  await expect(anna.approve(id)).rejects.toThrow('has approved already');
  await ben.approve(id);
  expect((await run.result()).outcome).toBe('done');
  expect((await recordOf(id, 'bank')).approvals).toMatchObject([verified('anna'), verified('ben')]);
});

test('with no rule, a name is enough, and is recorded as unverified', async () => {
  const web = await team.web();
  const run = await team.start(TYPE, { ...web.input, cluster: 'dev', requireApproval: true, requestedBy: 'kim' });
  await run.until('awaitingApproval');
  await run.send('approve', { by: 'lee' });
  expect(await recordOf((await run.result()).run, 'dev')).toMatchObject({
    requester: { name: 'kim', verified: false },
    approvals: [{ name: 'lee', verified: false, at: expect.any(String) }],
  });
});

async function fleetOver(...webs) {
  const workloadLabels = { fleet: webs[0].namespace };
  for (const web of webs)
    await web.kube.patch(refOf(await web.get('Cluster', 'web')), 'merge', { metadata: { labels: workloadLabels } });
  const waves = [{ name: 'all', labels: { env: 'prod' }, workloadLabels, concurrency: 2 }];
  return { name: webs[0].namespace, waves, upgrade: { type: TYPE, ...PATCH } };
}

test("a fleet's wave is approved once, and each of its runs records that", async () => {
  const webs = [await team.web(), await team.web(), await team.web()];
  const input = await fleetOver(...webs);
  const unsigned = await startFleet(team, input);
  const refused = await unsigned.until((status) => ['blocked', 'finished'].includes(status.phase));
  expect(JSON.stringify(refused)).toContain('but the request is not signed');
  if (refused.phase === 'blocked') await unsigned.send('abort');
  await unsigned.result();

  const fleet = await startFleet(team, await withSigned(ben, 'upgradeFleet', input));
  const { run } = await fleet.until('awaitingApproval');
  await expect(fleet.send('approve', { by: ANNA.name })).rejects.toThrow('not signed');
  await expect(ben.approve(run)).rejects.toThrow('asked for this run');
  await expect((await team.as('dora')).ask(`/api/runs/${run}`)).rejects.toThrow('403');
  await fleet.send('skip', { clusters: [`lab/${webs[2].namespace}/web`] });
  const { plans } = await fleet.until((status) => status.plans.length === 2);
  await anna.approve(run);
  const result = await fleet.result();
  const done = result.clusters.filter(({ state }) => state === 'done');
  expect(Object.values(statesOf(result)).sort()).toEqual(['done', 'done', 'skipped']);
  for (const member of done)
    expect(await recordOf(member.run)).toMatchObject({ requester: verified('ben'), approvals: [verified('anna')] });

  const wave = (await recordOf(done[0].run)).approvals.map(({ statement }) => statement);
  // Outside its fleet, a copy neither approves nor says who asks.
  expect(refusals(await team.run(TYPE, { ...webs[2].input, signed: { wave, part: plans } }))).toEqual(['requester']);
});

test("a wave's approval serves one run, though the same plan comes up again after its rollback", async () => {
  const web = await team.web({ image: 'node:v1.33.0' });
  const set = [{ target: 'workers', path: 'customImage', value: 'node:v1.32.0' }];
  const input = { ...(await fleetOver(web)), upgrade: { type: TYPE, set, onFailure: 'rollback' } };
  const fleet = await startFleet(team, await withSigned(olga, 'upgradeFleet', input));
  const { run } = await fleet.until('awaitingApproval');
  await anna.approve(run);
  const first = await recordOf((await fleet.until('blocked')).clusters[0].run);
  expect(first).toMatchObject({ outcome: 'rolledBack', approvals: [verified('anna')] });

  await fleet.send('resume');
  const again = await waitFor('its next run to ask', async () =>
    (await anna.ask('/api/approvals')).runs.find(({ status }) => status.workload === `${web.namespace}/web`),
  );
  expect(again.digest).toBe(first.planDigest);
  await olga.ask(`/api/runs/${again.status.run}/abort`, {});
  await fleet.send('abort');
});

test("a schedule's request holds for that schedule's runs, and ends with it", async () => {
  const web = await team.web();
  const { signed } = await ben.ask('/api/requests/sign', { type: TYPE, input: web.input, standing: true });
  const input = { ...web.input, signed };
  const action = { type: 'startWorkflow', workflowType: TYPE, taskQueue: team.taskQueue, args: [input] };
  const schedule = await team.client.schedule.create({ scheduleId: 'nightly', spec: {}, action });
  expect(refusals(await team.run(TYPE, input))).toEqual(['requester']);

  await schedule.trigger();
  const started = await waitFor('its run', async () => (await schedule.describe()).info.recentActions[0]);
  const scheduled = team.attach(started.action.workflow.workflowId);
  const { run } = await scheduled.until('awaitingApproval');
  await schedule.delete();
  const { typedSearchAttributes } = await scheduled.handle.describe();
  const copy = { taskQueue: team.taskQueue, workflowId: 'copy', args: [input], typedSearchAttributes };
  await team.client.workflow.start(TYPE, copy);
  expect(refusals(await team.attach('copy').result())).toEqual(['requester']);

  await anna.approve(run);
  expect((await scheduled.result()).outcome).toBe('done');
  expect((await recordOf(run)).requester).toMatchObject(verified('ben'));
});

test('a request that was signed for one schedule does not hold in another, even one that is just as new', async () => {
  const web = await team.web();
  const standing = standingOn('original', new Date().toISOString());
  const { signed } = await ben.ask('/api/requests/sign', { type: TYPE, input: web.input, standing });
  const action = {
    type: 'startWorkflow',
    workflowType: TYPE,
    taskQueue: team.taskQueue,
    args: [{ ...web.input, signed }],
  };
  const schedule = await team.client.schedule.create({ scheduleId: 'other', spec: {}, action });
  const [{ workflowId }] = await triggerSchedule(team.client, 'other');
  expect(refusals(await team.attach(workflowId).result())).toEqual(['requester']);
  await schedule.delete();
});

describe('a record', () => {
  async function stalled(more = {}) {
    const web = await team.web();
    web.setFaults({ undrainable: ['workers'] });
    const input = { ...web.input, cluster: 'dev', ...more };
    const run = await team.start(TYPE, input);
    const { run: id } = await run.until(waitingOn(/workers/));
    return { web, input, run, id };
  }
  const reasonOf = async (name) => (await team.lab.kube.get({ ...UPGRADE, name })).status.conditions[0].reason;
  const scopeOf = ({ namespace }) => `workload.${namespace}.web`;
  const locksOf = (web) => ({ ...CONFIG_MAP, namespace: 'pawl-system', name: `pawl-claims.${scopeOf(web)}` });

  test('says that a rollback was refused, and why', async () => {
    const { web, run, id } = await stalled();
    await expect(olga.ask(`/api/runs/${id}/rollback`, {})).rejects.toThrow('cannot be rolled back');
    const entry = await waitFor('the refusal', async () => {
      const found = await recordOf(id, 'dev');
      return found.controls[0]?.refused && found;
    });
    expect(entry.controls).toMatchObject([{ ...verified('olga'), refused: expect.stringContaining('v1.33.1') }]);
    expect(historyLines([entry]).at(-1)).toMatch(/^ {2}refused: rollback by olga/);
    web.setFaults({});
    expect((await run.result()).outcome).toBe('done');
  });

  test('is closed by a run whose lock is deleted under it', async () => {
    const { web, run, id } = await stalled();
    await team.lab.kube.delete(locksOf(web));
    expect((await run.result()).outcome).toBe('superseded');
    expect([await reasonOf(id), (await recordOf(id, 'dev')).outcome]).toEqual(['Abandoned', 'abandoned']);
  });

  test.each(['the locks', 'its lock'])('is closed by the next run, with its workflow and %s gone', async (gone) => {
    const { web, input, run, id } = await stalled();
    await run.handle.terminate();
    expect((await recordOf(id, 'dev')).outcome).toBeUndefined();
    if (gone === 'the locks') await team.lab.kube.delete(locksOf(web));
    else await team.lab.kube.patch(locksOf(web), 'merge', { data: { [`claim.${scopeOf(web)}`]: null } });
    expect((await recordOf(id, 'dev')).outcome).toBe('abandoned');
    web.setFaults({});
    await web.settle();
    expect((await team.run(TYPE, { ...input, version: 'v1.33.2' })).outcome).toBe('done');
    expect(await reasonOf(id)).toBe('Abandoned');
  });
});

/** Runs `pawl login` as this person, and gives a `pawl` with that login. */
async function loggedIn(person) {
  const env = envIn(mkdtempSync(join(team.lab.dir, 'home-')));
  const login = startCli(['login', team.url], { env, typed: true });
  await login.says(/\/login\/[\w-]{43}/);
  const challenge = /\/login\/([\w-]{43})/.exec(login.output.stderr)[1];
  login.type(`${(await person.ask('/auth/code', { challenge })).code}\n`);
  expectExit(await login.ended, 0);
  return Object.assign((...args) => runCli(args, { env }), { file: join(env.PAWL_HOME, 'login.json') });
}

describe('the command line', () => {
  test('logs in, asks, approves and prints the history', async () => {
    const [web, asOlga, asAnna] = await Promise.all([team.web(), loggedIn(olga), loggedIn(anna)]);
    expect(statSync(asOlga.file).mode & 0o777).toBe(0o600);
    const upgrade = ['cluster', 'upgrade', 'web', '-n', web.namespace, '--cluster=lab', '--kubernetes-version=v1.33.1'];
    const { run } = jsonOf(await asOlga(...upgrade, '--reason=A patch', '-o', 'json'), 3);
    expect((await asAnna('status', run)).text).toMatch(/olga@example.com.*A patch/s);
    expectExit(await asAnna('approve', run), 0);

    const history = (...more) => asOlga('history', '--cluster=lab', `--search=${run}`, ...more);
    const [table, json, csv] = await Promise.all([history(), history('-o', 'json'), history('-o', 'csv')]);
    expect(table.stdout).toMatch(/olga@example.com.*anna@example.com at 20/s);
    expect(jsonOf(json).runs).toMatchObject([{ run, requester: verified('olga'), approvals: [verified('anna')] }]);
    expect(csv.stdout.trimEnd().split('\n')).toEqual([expect.stringMatching(/^run,/), expect.stringContaining(run)]);

    expectExit(await asOlga('logout'), 0);
    const anonymous = await asOlga(...upgrade, '--kubernetes-version=v1.33.2');
    expect([anonymous.status, anonymous.text]).toEqual([1, expect.stringContaining('pawl login')]);
    expect(readFileSync(asAnna.file, 'utf8')).toContain('anna@example.com');
  });

  test('aborts a run while the console is away, and says that the abort is unsigned', async () => {
    const [web, asOlga] = await Promise.all([team.web(), loggedIn(olga)]);
    const { run } = await olga.start(web.input);
    await olga.until(run, 'awaitingApproval');
    const login = JSON.parse(readFileSync(asOlga.file, 'utf8'));
    writeFileSync(asOlga.file, JSON.stringify({ ...login, url: `http://127.0.0.1:${await freePort()}` }));
    expect(expectExit(await asOlga('abort', run), 0).stderr).toContain('this is sent unsigned');
    expect((await olga.until(run, 'finished')).status.outcome).toBe('aborted');
  });

  test("a code is of no use without its command's secret", async () => {
    const { code } = await olga.ask('/auth/code', { challenge: createHash('sha256').update('a').digest('base64url') });
    expect((await clientOf(team.url).send('/auth/token', { code, verifier: 'b' })).status).toBe(401);
    expect((await clientOf(team.url, code).send('/api/me')).status).toBe(401);
  });

  test("a schedule's runs are its creator's requests, and each waits for an approval", async () => {
    const [web, asBen] = await Promise.all([team.web(), loggedIn(ben)]);
    const file = join(team.lab.dir, 'fleet.json');
    writeFileSync(file, JSON.stringify(await fleetOver(web)));
    expectExit(await asBen('schedule', 'create', 'weekly', '-f', file, '--cron=0 9 * * tue', '--paused'), 0);
    const schedule = team.client.schedule.getHandle('weekly');
    const statement = async () => (await schedule.describe()).action.args[0].signed.request;
    const first = await statement();
    const store = (change) =>
      schedule.update((old) => ({ ...old, action: { ...old.action, args: [{ ...old.action.args[0], ...change }] } }));
    await store({ failureBudget: 9 });
    const edited = await asBen('schedule', 'update', 'weekly', '--cron=0 9 * * wed');
    expect([expectExit(edited, 1).stderr, await statement()]).toEqual([expect.stringContaining('with --file'), first]);
    await store({ signed: undefined });
    expect(expectExit(await asBen('schedule', 'update', 'weekly', '--every=9h'), 0).stderr).toContain('stays unsigned');
    expect((await schedule.describe()).action.args[0].signed).toBeUndefined();
    expectExit(await asBen('schedule', 'update', 'weekly', '-f', file), 0);
    const second = await statement();
    expectExit(await asBen('schedule', 'update', 'weekly', '--cron=0 9 * * wed', '--on-failure=block'), 0);
    expect(await statement()).not.toBeOneOf([first, second]);
    expect(expectExit(await asBen('schedule', 'trigger', 'weekly'), 0).stdout).toMatch(/: pawl fleet status \S+$/m);
    const { action } = await waitFor('its run', async () => (await schedule.describe()).info.recentActions[0]);
    const fleet = fleetOf(team.client.workflow.getHandle(action.workflow.workflowId));
    const { run } = await fleet.until('awaitingApproval');
    await expect(ben.approve(run)).rejects.toThrow('asked for this run');
    await anna.approve(run);
    expect([(await fleet.result()).outcome, await kubeletsOf(web)]).toEqual(['done', 'v1.33.1']);

    const [input] = (await schedule.describe()).action.args;
    await schedule.delete();
    const copy = await startFleet(team, input);
    await copy.result();
    expect((await copy.status()).requester).toBeUndefined();
  });
});

test('a record is kept for a year, and runs look for older ones only until none is left', async () => {
  const { kube, audit } = team.lab;
  const dayOf = (daysAgo) => new Date(Date.now() - daysAgo * 86_400_000).toISOString().slice(0, 10).replaceAll('-', '');
  const run = async (cluster) => team.run(TYPE, { ...(await team.web()).input, cluster });
  const { spec } = await kube.get({ ...UPGRADE, name: (await run('dev')).run });
  const moreThanOneShare = Array.from({ length: 120 }, (_, n) => 367 + n);
  for (const days of [364, ...moreThanOneShare])
    await kube.create({ ...UPGRADE, metadata: { name: `old-${days}`, labels: { 'pawl.dev/day': dayOf(days) } }, spec });

  // The worker has not looked under this name yet.
  const mark = audit.mark();
  for (let n = 0; n < 4; n++) await run('archive');
  const scans = (await audit.since(mark)).filter(({ verb, resource }) => verb === 'list' && resource === 'upgrades');
  const names = (await kube.list(UPGRADE)).map(({ metadata }) => metadata.name);
  expect(names.filter((name) => name.startsWith('old-'))).toEqual(['old-364']);
  // Two remove them all, and a run after midnight would look once more.
  expect(scans.length).toBeOneOf([2, 3]);
});
