/** Records what a team's worker and console store, with this checkout's code: signed approvals, fleets and Git. */
import assert from 'node:assert/strict';
import { createPublicKey } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startGitea } from '../../lab/git/gitea.js';
import { waitFor } from '../../lab/wait.js';
import { listObjects } from '../chaos/state.js';
import { PATCH, startTeam } from '../console/support.js';
import { historiesOf, startFleet, startStandIns } from '../fleet/stand-ins.js';
import { awaitedPull, gitConfig, mergingAll, TOKEN_VARIABLE } from '../run/delivery/support.js';
import { startService } from '../run/gates/support.js';
import bundleOnce from '../support/bundle.js';
import { startCli } from '../support/cli.js';
import { waitingOn } from '../upgrades/workload/support.js';
import { VERSION, writeHistories } from '../workflows/replay/histories.js';
import { underFlux } from './flux-cluster.js';
import { isPawls, storable, writeStored } from './stored-run.js';

const TYPE = 'upgradeWorkloadCluster';
const histories = new Map();

async function keep(name, handle): Promise<void> {
  histories.set(name, { workflowId: handle.workflowId, history: await handle.fetchHistory() });
  console.log(name);
}

async function finish(name, run, outcome, ending = run.result()) {
  const result = await ending;
  assert.equal(result.outcome, outcome, result.message);
  await keep(name, run.handle);
  return result;
}

async function recordSignedRun(team, olga, anna): Promise<void> {
  const web = await team.web({ deployments: { workers: 2 } });
  web.setFaults({ undrainable: ['workers'] });
  const { run, workflowId } = await olga.start({ ...web.input, reason: 'A patch', gates: { before: ['calm'] } });
  const attached = team.attach(workflowId);
  await olga.until(run, 'awaitingApproval');
  await keep('signed-awaiting-approval', attached.handle);
  await anna.approve(run);
  await attached.until(waitingOn(/workers/));
  await olga.ask(`/api/runs/${run}/pause`, {});
  await olga.until(run, 'paused');
  await olga.ask(`/api/runs/${run}/resume`, {});
  web.setFaults({});
  await finish('signed-done', attached, 'done');
}

async function recordSignedFleet(team, olga, anna): Promise<void> {
  const waves = [];
  for (const name of ['first', 'second']) {
    await (await team.web()).patch('Cluster', 'web', { metadata: { labels: { wave: name } } });
    waves.push({ name, labels: { env: 'prod' }, workloadLabels: { wave: name } });
  }
  const input = { name: 'patches', waves, gatesAfterWave: ['calm'], upgrade: { type: TYPE, ...PATCH } };
  const signed = await olga.ask('/api/requests/sign', { type: 'upgradeFleet', input });
  const fleet = await startFleet(team, { ...input, ...signed });
  for (const done of [0, 1]) {
    const { run } = await fleet.until(
      ({ phase, counts }) => phase === 'awaitingApproval' && (counts.done ?? 0) === done,
    );
    await keep(`signed-fleet-awaiting-wave-${done + 1}`, fleet.handle);
    await anna.approve(run);
  }
  const { clusters } = await finish('signed-fleet-done', fleet, 'done');
  const { status } = await olga.ask(`/api/runs/${clusters[0].run}`);
  await keep('signed-fleet-member', team.client.workflow.getHandle(status.workflowId));
}

/** Leaves the last run open, with its pull request. */
async function recordGit(team, repository) {
  const web = await team.web();
  const flux = await underFlux(web, repository);
  const begin = (version) => team.start(TYPE, { ...web.input, cluster: 'flux', version, timeouts: { lease: '2s' } });

  const open = await begin('v1.33.1');
  const { head, title, body } = await awaitedPull(open, repository);
  await keep('git-awaiting-merge', open.handle);
  const objects = [...(await listObjects(team.lab)).values()].filter(isPawls).map(storable);
  await repository.inCheckout('fetch', repository.url, `${head.ref}:proposed`);
  const message = await repository.inCheckout('log', '-1', '--format=%B', 'proposed');
  const text = await repository.inCheckout('show', 'proposed:prod/web.yaml');
  const { run } = await open.status();
  await finish('git-merged', open, 'done', mergingAll(repository, open.result()));

  const declined = await begin('v1.33.2');
  await repository.close(await awaitedPull(declined, repository));
  await finish('git-closed', declined, 'aborted');
  flux.stop();
  return { objects, git: { run, namespace: web.namespace, branch: head.ref, message, text, title, body } };
}

async function recordLogin(team, person) {
  const home = join(team.lab.dir, 'home');
  const login = startCli(['login', team.url], { env: { PAWL_HOME: home }, typed: true });
  await login.says(/\/login\/[\w-]{43}/);
  const challenge = /\/login\/([\w-]{43})/.exec(login.output.stderr)[1];
  login.type(`${(await person.ask('/auth/code', { challenge })).code}\n`);
  assert.equal((await login.ended).status, 0);
  return JSON.parse(readFileSync(join(home, 'login.json'), 'utf8'));
}

/** On stand-in clusters: a fleet that halts, is controlled, and continues as new. */
async function recordLongFleet(): Promise<void> {
  const rig = await startStandIns();
  const names = Array.from({ length: 14 }, (_, index) => `c${index}`);
  const { world, start, childOf } = rig.open(names);
  world.planBytes = 250_000;
  world.faults.set('c0', 'blocks').set('c1', 'refuses');
  const waves = [
    { clusters: names.slice(0, -1), canary: false, soak: '1s' },
    { clusters: names.slice(-1), requireApproval: true },
  ];
  const fleet = await start({ waves, concurrency: 3, failureBudget: 1 });
  await fleet.until('blocked');
  await keep('fleet-halted', fleet.handle);
  await fleet.send('skip', { clusters: ['c1'], by: 'kim' });
  await waitFor('a wave to approve', async () => {
    const { phase } = await fleet.status();
    if (phase === 'blocked') await fleet.send('resume', { by: 'kim' }).catch(() => {});
    return phase === 'awaitingApproval';
  });
  world.faults.clear();
  await childOf('c0').signal('resume');
  await fleet.until(({ counts }) => counts.done === 12);
  await fleet.send('approve', { by: 'lee' });
  assert.equal((await fleet.result()).outcome, 'done');
  for (const [index, { history }] of (await historiesOf(rig.client, fleet.handle)).entries())
    histories.set(`fleet-continued-${index + 1}`, { workflowId: fleet.handle.workflowId, history });

  const other = rig.open(['a', 'b']);
  other.world.faults.set('a', 'blocks');
  const aborted = await other.start({ waves: [['a'], ['b']] });
  await aborted.until('blocked');
  await aborted.send('abort');
  await finish('fleet-aborted', aborted, 'aborted');
  await rig.stop();
}

const removeBundle = await bundleOnce();
const [gitea, service] = await Promise.all([startGitea(), startService()]);
const repository = await gitea.repository({ 'README.md': 'Clusters\n' });
const team = await startTeam({
  env: { [TOKEN_VARIABLE]: gitea.token },
  worker: ({ kubeconfig }) => ({
    clusters: { flux: { kubeconfig, git: gitConfig(repository, true) } },
    gates: { calm: { http: { url: service.url } } },
  }),
});
try {
  const [olga, anna] = await Promise.all(['olga', 'anna'].map(team.as));
  await recordSignedRun(team, olga, anna);
  await recordSignedFleet(team, olga, anna);
  const { runs } = await olga.ask('/api/history?cluster=lab');
  const publicKey = createPublicKey(team.key).export({ type: 'spki', format: 'pem' });
  const stored = { publicKey, runs, login: await recordLogin(team, olga), ...(await recordGit(team, repository)) };
  await recordLongFleet();
  writeStored(VERSION, 'team', stored);
  writeHistories(histories, `${VERSION}-team`);
} finally {
  await Promise.all([team.stop(), gitea.stop(), service.stop(), removeBundle()]);
}
process.exit(0);
