import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { startGitea } from '../../lab/git/gitea.js';
import { Workloads } from '../../lab/workload/index.js';
import { signedControl } from '../../src/cli/login.js';
import { clusterUid } from '../../src/run/home.js';
import { unguarded } from '../../src/run/lock/table.js';
import { discard, load, store } from '../../src/run/store.js';
import { awaitedPull, gitConfig, mergingAll, statesOf, TOKEN_VARIABLE } from '../run/delivery/support.js';
import { startService } from '../run/gates/support.js';
import { startHarness } from '../support/harness.js';
import { underFlux } from './flux-cluster.js';
import { loadStored, readStored, versionsWith } from './stored-run.js';

describe.each(versionsWith('team'))('what a team stored with pawl %s', (version) => {
  const { objects, publicKey, runs, login, git } = readStored(version, 'team');
  let harness, gitea, repository;
  beforeAll(async () => {
    [harness, gitea] = await Promise.all([startHarness(), startGitea()]);
    repository = await gitea.repository({ 'README.md': 'Clusters\n' });
    await loadStored(harness.lab, objects);
    const extra = { console: { url: 'http://127.0.0.1:1', publicKeys: [publicKey] } };
    await harness.startWorker({ git: gitConfig(repository, true) }, extra, { [TOKEN_VARIABLE]: gitea.token });
  });
  afterAll(() => Promise.all([harness?.stop(), gitea?.stop()]));

  /** The API server chooses UIDs, so the saved plan is made to name this lab's. */
  async function repin(web) {
    const { kube } = harness.lab;
    const pin = await load(kube, git.run, 'plan');
    const text = JSON.stringify(pin)
      .replaceAll(pin.plan.uid, await clusterUid(kube))
      .replaceAll(pin.pinned.uid, (await web.get('Cluster', 'web')).metadata.uid);
    await discard(kube, unguarded(kube), [git.run]);
    await store(kube, unguarded(kube), git.run, 'plan', JSON.parse(text));
  }

  test('its history names the same people, and still has them verified', async () => {
    const now = (await harness.run('readHistory', {})).runs;
    expect(runs.flatMap(({ requester, approvals }) => [requester, ...approvals])).toHaveLength(6);
    for (const entry of runs) expect(now.find(({ run }) => run === entry.run)).toMatchObject(entry);
  });

  test('a run that waited for a merge finds its branch and its pull request, and goes on', async () => {
    const workloads = await new Workloads(harness.lab, 'v1beta2').installCrds();
    const { run, namespace, branch, text, message, title, body } = git;
    const web = await workloads.create({ namespace, version: 'v1.33.0', image: false });
    const flux = await underFlux(web, repository);
    onTestFinished(() => flux.stop());
    await repin(web);
    const { sha } = await repository.api('GET', '/contents/prod/web.yaml');
    const content = Buffer.from(text).toString('base64');
    await repository.api('PUT', '/contents/prod/web.yaml', { new_branch: branch, sha, content, message });
    const opened = await repository.api('POST', '/pulls', { head: branch, base: 'main', title, body });
    expect(message).toContain(`Pawl-Change: ${run}/`);

    const input = { namespace, name: 'web', version: 'v1.33.1', adopt: { run, action: 'resume' } };
    const adopted = await harness.start('upgradeWorkloadCluster', input);
    expect(await awaitedPull(adopted, repository)).toMatchObject({ number: 1, head: { sha: opened.head.sha } });
    expect(await mergingAll(repository, adopted.result())).toMatchObject({ run, outcome: 'done' });
    expect(await statesOf(repository)).toEqual(['merged', 'merged']);
    expect(await web.fleet()).toEqual(['web-control-plane v1.33.1', 'workers v1.33.1']);
  });

  test('its login is presented to the console', async () => {
    const service = await startService();
    onTestFinished(() => service.stop());
    service.answers.set('/api/', [200, '{"statement":"signed"}']);
    const home = join(harness.lab.dir, 'home');
    mkdirSync(home);
    writeFileSync(join(home, 'login.json'), JSON.stringify({ ...login, url: service.url }));
    vi.stubEnv('PAWL_HOME', home);
    expect(await signedControl('run-1', 'pause', {})).toEqual({ statement: 'signed' });
    expect(service.calls.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${login.token}`]);
  });
});
