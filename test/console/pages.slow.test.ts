import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { workloadCrds } from '../../lab/workload/crds.js';
import { cause } from '../../src/api/errors.js';
import { advice, command, option } from '../../src/api/remedies.js';
import { refOf } from '../../src/kube/objects.js';
import { expectExit } from '../cli/support.js';
import { startFleet } from '../fleet/stand-ins.js';
import { runCli } from '../support/cli.js';
import { refusals, waitingOn } from '../upgrades/workload/support.js';
import { buildPages, CHROMIUM, expectAccessible, newTab, startBrowser } from './browser.js';
import { PATCH, startTeam } from './support.js';

const MARKUP = '<img src=x onerror="throw 1"> & <b>bold</b>';

describe.skipIf(!CHROMIUM)('in a browser (skipped where chromium is not on PATH)', { timeout: 300_000 }, () => {
  let team;
  let browser;

  beforeAll(async () => {
    const worker = (lab) => {
      const clusterctlConfig = writeSampleRepository(join(lab.dir, 'releases'), { without: ['v1.12.0'] });
      const named = (env) => ({ kubeconfig: lab.kubeconfig, labels: { env }, clusterctlConfig });
      return { clusters: { lab: named('prod'), dev: named('dev') } };
    };
    const install = async (lab) => {
      // The sample Cluster API brings the Cluster's own CRD.
      const others = workloadCrds('v1beta2').filter(({ spec }) => spec.names.kind !== 'Cluster');
      await lab.load(others, { fieldManager: 'lab' });
      await installSamples(lab, { core: 'v1.11.0', infrastructure: false });
    };
    [team, browser] = await Promise.all([startTeam({ pagesIn: buildPages, worker, install }), startBrowser()]);
  });

  afterAll(async () => {
    await browser?.close();
    await team?.stop();
    expect(team.faults).toEqual([]);
  });

  async function open(name, path) {
    const page = await newTab(browser);
    await page.goto(team.url + path);
    await page.getByRole('link', { name: 'Log in' }).click();
    await page.getByLabel('Name').fill(name);
    await page.keyboard.press('Enter');
    await page.getByText(`${name}@example.com`).first().waitFor();
    return page;
  }

  const sees = (page, text) => page.getByText(text).first().waitFor();
  const button = (page, name) => page.getByRole('button', { name, exact: true });
  const go = (page, name) => page.getByRole('link', { name, exact: true }).click();

  async function control(page, name, within = page) {
    await button(within, name).click();
    await button(page.getByRole('dialog'), name).click();
  }

  test('an empty view and an error say what to do', async () => {
    const page = await open('vera', '/runs');
    await sees(page, 'Temporal has no runs. Plan one under Clusters.');
    await go(page, 'Schedules');
    await sees(page, 'pawl schedule create');
    await go(page, 'History');
    await sees(page, 'No run is on record yet.');
    await page.goto(`${team.url}/runs/none`);
    await sees(page, 'search for it under History');
    await expectAccessible(page);
    await button(page, 'Log out').click();
    await sees(page, 'You are not logged in.');
    await expectAccessible(page);
    await sees(await open('nils', '/'), 'does not have the role viewer');
  });

  test('one person plans and starts, another approves by keyboard, and the history has both', async () => {
    const olga = await open('olga', '/');
    await sees(olga, 'cluster-api v1.11.0 → v1.11.1');
    await olga.getByLabel('Choose lab', { exact: true }).check();
    await expectAccessible(olga);
    await olga.getByRole('button', { name: /Plan an upgrade/ }).click();
    await olga.getByLabel('Or versions').fill('cluster-api:v1.11.1');
    await button(olga, 'Plan').click();
    await olga.getByText(/Objects that change/).click();
    await sees(olga, 'Deployment capi-system/capi-controller-manager');
    await expectAccessible(olga);
    await olga.getByLabel('Reason').fill(MARKUP);
    await button(olga, 'Start this plan').click();
    await sees(olga, 'It needs the role approver.');
    expect(await button(olga, 'Approve').isDisabled()).toBe(true);
    expect(await button(olga, 'Resume').count()).toBe(0);
    expect(await olga.getByRole('link', { name: 'History in Temporal' }).getAttribute('href')).toMatch(
      /^http:\/\/127.0.0.1:8080\/namespaces\/default\/workflows\/pawl%2Flab.*\/history$/,
    );

    const anna = await open('anna', '/approvals');
    await sees(anna, MARKUP);
    await expectAccessible(anna);
    const pressOn = async (name) => {
      for (let tabs = 0; !name.test(await anna.evaluate('document.activeElement.textContent')); tabs++) {
        expect(tabs).toBeLessThan(20);
        await anna.keyboard.press('Tab');
      }
      await anna.keyboard.press('Enter');
    };
    await pressOn(/^[a-z-]+-\d{8}-\w+$/);
    await sees(anna, 'Point of no return');
    expect(anna.url()).toBe(olga.url());
    await pressOn(/^Approve$/);
    await anna.getByRole('dialog').waitFor();
    await expectAccessible(anna);
    await pressOn(/^Approve$/);

    await olga.getByRole('status').getByText('done', { exact: true }).waitFor();
    await expectAccessible(olga);
    await go(olga, 'Record');
    const row = olga
      .getByRole('row')
      .filter({ hasText: MARKUP })
      .filter({ has: olga.getByRole('cell', { name: 'lab', exact: true }) });
    expect(await row.innerText()).toMatch(/olga@example.com, .*approve: anna@example.com, .*done/s);
    await expectAccessible(olga);
    await olga.getByRole('searchbox').fill('no such words');
    await olga.keyboard.press('Enter');
    await sees(olga, 'No record has all these words.');

    // Going back is a change like any other.
    expect(refusals(await team.run('rollbackUpgrade', {}))).toEqual(['requester']);
    await olga.goto(`${team.url}/plan?management=lab&type=rollbackUpgrade`);
    await button(olga, 'Start this plan').click();
    await sees(olga, '1 approval from sre, not by the requester');
    await control(olga, 'Abort');
    await olga.getByRole('status').getByText('aborted').waitFor();
  });

  test('a plan that has changed since it was shown is not carried out', async () => {
    const web = await team.web();
    const page = await open(
      'dora',
      `/plan?workload=dev/${web.namespace}/web&type=upgradeWorkloadCluster&version=v1.33.1`,
    );
    await button(page, 'Start this plan').waitFor();
    await web.kube.patch(refOf(await web.get('KubeadmControlPlane', 'web-control-plane')), 'merge', { spec: PATCH });
    await web.settle();
    await button(page, 'Start this plan').click();
    await page.getByRole('status').getByText('refused').waitFor();
    expect((await web.fleet()).at(-1)).toBe('workers v1.33.0');
  });

  test('a run shows its Machines, then why it is blocked, and Resume leads on', async () => {
    const web = await team.web({ deployments: { workers: 2 } });
    web.setFaults({ undrainable: ['workers'] });
    const { run } = await (await team.as('dora')).start({ ...web.input, cluster: 'dev', timeouts: { step: '20s' } });
    const page = await open('dora', `/runs/${run}`);
    await page.getByRole('progressbar').first().waitFor();
    await sees(page, 'Way out');
    const wayOut = (tab) => tab.getByRole('alert').filter({ hasText: 'Way out' });
    await sees(wayOut(page), `--supersede ${run} (on the command line)`);
    expect(await wayOut(page).innerText()).not.toContain('pawl resume');
    await expectAccessible(page);
    const viewer = wayOut(await open('vera', `/runs/${run}`));
    await sees(viewer, 'It needs the role operator.');
    expect(await button(viewer, 'Resume').isDisabled()).toBe(true);
    web.setFaults({});
    await control(page, 'Resume', wayOut(page));
    await page.getByRole('status').getByText('done', { exact: true }).waitFor();
    expect(await page.getByRole('main').getByRole('button').count()).toBe(0);
  });

  test('a run whose workflow is lost can be resumed', async () => {
    const web = await team.web();
    web.setFaults({ undrainable: ['workers'] });
    const input = { ...web.input, cluster: 'dev', timeouts: { lease: '2s' } };
    const { run, workflowId } = await (await team.as('dora')).start(input);
    await team.attach(workflowId).until(waitingOn(/workers/));
    await team.attach(workflowId).handle.terminate();
    const page = await open('dora', `/runs/${run}`);
    await sees(page, 'It still holds its lock');
    await expectAccessible(page);
    web.setFaults({});
    await control(page, 'Resume');
    await page.getByRole('status').getByText('done', { exact: true }).waitFor();
  });

  test('a remedy shows a command as code, and an option as a field of the form', async () => {
    const remedy = advice`Run \`${command`kubectl get pods`}\`, or plan with ${option('waive', 'settled')}.`;
    const page = await open('dora', '/runs');
    const json = { outcome: 'refused', warnings: [], causes: [cause('settled/rolling', 'It is rolling.', remedy)] };
    await page.route('**/api/plans', (route) => route.fulfill({ json }));
    await page.goto(`${team.url}/plan?workload=dev/a/web&type=upgradeWorkloadCluster`);
    await sees(page, "Run kubectl get pods, or plan with settled in the plan's field “Checks to waive”.");
    expect(await page.getByRole('alert').locator('code').allInnerTexts()).toEqual(['kubectl get pods', 'settled']);
    await expectAccessible(page);
  });

  test("a fleet shows its waves, soak and budget, and can be aborted; a schedule's window is shown", async () => {
    const webs = [await team.web(), await team.web()];
    const waves = webs.map(({ namespace }, index) => ({
      name: ['first', 'second'][index],
      labels: { env: 'dev' },
      workloadLabels: { team: namespace },
      soak: '1h',
    }));
    for (const web of webs) {
      const metadata = { labels: { team: web.namespace } };
      await web.kube.patch(refOf(await web.get('Cluster', 'web')), 'merge', { metadata });
    }
    const input = { waves, upgrade: { type: 'upgradeWorkloadCluster', ...PATCH, waive: ['settled'] } };
    const fleet = await startFleet(team, input);
    const page = await open('olga', '/runs');
    await go(page, (await fleet.until('running')).run);
    await sees(page, /Soaks for 1h, of which .* are left/);
    await sees(page, '0 in trouble, of 0 allowed');
    expect(await page.locator('.wave .badge').allInnerTexts()).toEqual(['done', 'pending']);
    expect(await page.locator('.wave').last().innerText()).toMatch(
      /Point of no return: the first .*\s+Waived: settled/,
    );
    await expectAccessible(page);
    await control(page, 'Abort');
    expect((await fleet.result()).outcome).toBe('aborted');

    const file = join(team.lab.dir, 'fleet.json');
    const window = { open: [{ start: '22:00', end: '23:00' }] };
    writeFileSync(file, JSON.stringify({ ...input, upgrade: { ...input.upgrade, window } }));
    const env = { TEMPORAL_ADDRESS: team.temporal.address, PAWL_TASK_QUEUE: team.taskQueue, PAWL_HOME: team.lab.dir };
    expectExit(await runCli(['schedule', 'create', 'yearly', '-f', file, '--cron=0 9 29 2 *'], { env }), 0);
    await go(page, 'Schedules');
    await sees(page, /Feb 29, .*, waits until Feb 29/);
    await expectAccessible(page);
  });

  // The report stands in for that of a cluster with so many, which would take the lab minutes to make.
  test('a thousand rows are paged, filtered and sorted, and the URL keeps all that', async () => {
    const workloads = Array.from({ length: 1000 }, (_, index) => ({
      namespace: 'shops',
      name: `shop-${index}`,
      version: `v1.33.${index % 20}`,
      machines: { ready: 3, total: 3 },
      next: index % 20 < 19 ? { patch: 'v1.33.19' } : {},
      obstacles: index === 700 ? [{ check: 'paused', message: MARKUP }] : [],
    }));
    const page = await open('dora', '/runs');
    const json = { cluster: 'dev', state: 'complete', faults: [], components: [], workloads };
    await page.route('**/report', (route) => route.fulfill({ json }));
    await go(page, 'Clusters');
    await sees(page, 'Page 1 of 21; 1001 rows');
    await page.getByLabel('Filter').pressSequentially('shop-7 PATCH');
    await button(page, 'Kubernetes').click();
    await button(page, 'Kubernetes').click();
    await page.reload();
    expect(await page.getByRole('row').nth(1).innerText()).toMatch(/shop-78\s+v1.33.18/);
    await page.getByLabel('Show').selectOption('With findings');
    await sees(page, MARKUP);
    expect(await page.getByRole('row').count()).toBe(2);
  });

  test("the command line's login page gives a code", async () => {
    const page = await open('anna', `/login/${'a'.repeat(43)}`);
    await button(page, 'Show the code').click();
    expect(await page.getByLabel('Paste this code').inputValue()).toMatch(/^ey[\w.-]{100,}$/);
    await expectAccessible(page);
  });
});
