import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { cause } from '../../../src/api/errors.js';
import { advice, command, option } from '../../../src/api/remedies.js';
import { fleetResultLines } from '../../../src/cli/render/fleet.js';
import { routeLines } from '../../../src/cli/render/route.js';
import { refOf } from '../../../src/kube/objects.js';
import { parseYaml } from '../../../src/lib/text/yaml.js';
import { kindOf } from '../../../src/upgrades/index.js';
import { withTimes } from '../../../web/src/parts/prose.js';
import { expectExit } from '../../cli/support.js';
import { routeOf } from '../../fleet/route/support.js';
import { runCli } from '../../support/cli.js';
import { refusals } from '../../upgrades/workload/support.js';
import { expectAccessible } from '../browser.js';
import { PATCH } from '../support.js';

import { button, control, go, inBrowser, MARKUP, sees, WITH_PROVIDERS } from './support.js';

const planOf = ({ namespace }) => `/plan?workload=dev/${namespace}/web&type=upgradeWorkloadCluster&version=v1.33.1`;
const linesOf = (plan) => kindOf(plan.type).planLines(plan, true);

async function answerTo(page, path, act) {
  const [response] = await Promise.all([page.waitForResponse(`**${path}`), act()]);
  return response.json();
}

/** Of these lines of the command line's, the page has every phrase, but for titles, signs and flags. */
async function expectAllOf(page, lines) {
  const titles = /^(checks|fields|plan digest|no template or variable changes\.)$/;
  const text = withTimes(await page.locator('main').textContent())
    .toLowerCase()
    .replaceAll('→', '->');
  const phrases = lines
    .flatMap((line) =>
      withTimes(line)
        .toLowerCase()
        .replaceAll('→', '->')
        .split(/:(?: |$)|, | {2,}|--[a-z-]+|(?<=^ *(?:unchecked|deferred)) | \[[\w-]+\]$/),
    )
    .flatMap((phrase) =>
      /^dev\/\S+( dev\/\S+)+$/.test(phrase) ? phrase.split(' ') : phrase.replace(/^[~+±-] /, '').trim(),
    )
    .filter((phrase) => phrase && !titles.test(phrase));
  expect(phrases.length).toBeGreaterThan(5);
  expect(phrases.filter((phrase) => !text.includes(phrase))).toEqual([]);
}

inBrowser(WITH_PROVIDERS, ({ team, open }) => {
  test('one person plans and starts, another approves by keyboard, and the history has both', async () => {
    const olga = await open('olga', '/clusters');
    await sees(olga, 'cluster-api v1.11.0 → v1.11.1');
    await olga.getByLabel('Choose lab', { exact: true }).check();
    await expectAccessible(olga);
    await olga.getByRole('button', { name: /Plan an upgrade/ }).click();
    await olga.getByLabel('Or versions').fill('cluster-api:v1.11.1');
    const { plan } = await answerTo(olga, '/api/plans', () => button(olga, 'Plan').click());
    await olga.getByText(/Objects that change/).click();
    await sees(olga, 'rolling; the controllers stay up');
    await expectAllOf(olga, linesOf(plan));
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
    await go(olga, 'History');
    await expect.poll(() => olga.getByRole('searchbox').inputValue()).toBe('');

    // Going back is a change like any other.
    expect(refusals(await team.run('rollbackUpgrade', {}))).toEqual(['requester']);
    await olga.goto(`${team.url}/plan?management=lab&type=rollbackUpgrade`);
    await button(olga, 'Start this plan').click();
    await sees(olga, '1 approval from sre, not by the requester');
    await control(olga, 'Abort');
    await olga.getByRole('status').getByText('aborted').waitFor();
  });

  test('a plan that has changed since it was shown is not carried out, and shows as refused', async () => {
    const [other, web] = await Promise.all([team.web(), team.web()]);
    const page = await open('dora', `${planOf(other)}&workload=dev/${web.namespace}/web`);
    const [first, second] = [other, web].map(({ namespace }) =>
      page.locator('.panel', { hasText: `dev/${namespace}/web` }),
    );
    await button(second, 'Start this plan').waitFor();
    await web.kube.patch(refOf(await web.get('KubeadmControlPlane', 'web-control-plane')), 'merge', { spec: PATCH });
    await web.settle();
    for (const each of [first, second]) await button(each, 'Start this plan').click();
    await second.getByRole('status').getByText('refused').waitFor();
    await sees(second, 'Plan again and review the difference.');
    await first.getByRole('status').getByText('done').waitFor();
    // A tick that can reach no run any more would seem to be that of the one beside it.
    expect(await page.getByLabel('Wait for an approval').count()).toBe(0);
    expect((await web.fleet()).at(-1)).toBe('workers v1.33.0');
  });

  test('what was typed is never lost, an outdated plan cannot start, and a lost answer starts one run', async () => {
    const web = await team.web();
    const page = await open('dora', planOf(web));
    const [version, reason, approval] = ['Kubernetes version', 'Reason', 'Wait for an approval'].map((label) =>
      page.getByLabel(label),
    );
    const start = button(page, 'Start this plan');
    const typed = async () => [await version.inputValue(), await reason.inputValue(), await approval.isChecked()];
    await start.waitFor();
    await reason.fill('Patch day');
    await approval.check();
    await version.fill('v1.33.4');
    await sees(page, 'This plan is out of date');
    await page.reload();
    await sees(page, 'This plan is out of date');
    expect([await typed(), await start.isDisabled()]).toEqual([['v1.33.4', 'Patch day', true], true]);

    await version.fill('v1.33.1');
    await page.getByText('Window, gates and time limits').click();
    await page.getByLabel('Window', { exact: true }).fill('soon');
    await button(page, 'Plan').click();
    await sees(page, 'Expected "[DAYS] HH:MM-HH:MM"');
    await page.getByLabel('Window', { exact: true }).fill('00:00-24:00');
    await page.route('**/api/plans', (route) => route.abort(), { times: 1 });
    await button(page, 'Plan').click();
    await sees(page, 'The console does not answer.');
    expect(await typed()).toEqual(['v1.33.1', 'Patch day', true]);
    const planned = await answerTo(page, '/api/plans', () => button(page, 'Plan').click());
    await sees(page, 'daily 00:00-24:00 (UTC)');
    await expectAllOf(page, linesOf(planned.plan));

    const toStart = (handle) =>
      page.route('**/api/runs', (route) => (route.request().method() === 'POST' ? handle(route) : route.fallback()));
    await toStart((route) => route.abort());
    await start.click();
    await sees(page, /does not answer|never confirmed/);
    expect(await typed()).toEqual(['v1.33.1', 'Patch day', true]);
    const answers = [];
    await toStart(async (route) => {
      const response = await route.fetch();
      return answers.push(await response.json()) > 1 ? route.fulfill({ response }) : route.abort();
    });
    await start.click();
    await page.getByRole('alert').filter({ hasText: 'Already open' }).getByText('awaiting approval').waitFor();
    await expect.poll(() => answers.length).toBe(1);
    const [dora, [{ run }]] = [await team.as('dora'), answers];
    expect((await dora.until(run, 'awaitingApproval')).status.reason).toBe('Patch day');
    await dora.ask(`/api/runs/${run}/abort`, {});
    await dora.until(run, 'finished');
    await start.click();
    await sees(page, 'Nothing new was started');
    await page.getByRole('status').getByText('aborted').waitFor();
    expect(answers.map((each) => each.run)).toEqual([run, run]);
  });

  test('a goal becomes a route, waves, a reviewed fleet and its file, and that fleet is started', async () => {
    const { namespace } = await team.web();
    const webs = await Promise.all(
      ['shop', 'blog'].map((name) => team.web({ namespace, name, deployments: { [name]: 1 } })),
    );
    const page = await open('dora', `/route?namespace=${namespace}`);
    await page.getByLabel('Kubernetes version').fill('v1.33.1');
    await button(page, 'Find the route').click();
    await sees(page, 'A route needs the role operator on every management cluster');
    await page.getByLabel('Labels of management clusters').fill('env=dev');
    const route = await answerTo(page, '/api/route', () => button(page, 'Find the route').click());
    await sees(page, '1 stage on 3 clusters, with 6 Machines replaced in all.');
    await expectAllOf(page, routeLines(route, {}).slice(1, -2));

    await page.getByLabel('Failure budget').fill('1');
    await page.getByLabel('Clusters at once').first().fill('2');
    await button(page, 'Add a wave').click();
    await page.getByLabel(`Wave of dev/${namespace}/web`).selectOption('wave-3');
    await button(page, 'Move wave-3 earlier').click();
    const wave = page.getByRole('listitem', { name: 'Wave wave-3' });
    await wave.locator('summary').click();
    await wave.getByLabel('Needs an approval').check();
    await wave.getByLabel('Soak').fill('1h');
    await wave.getByLabel('Window').fill('00:00-24:00');
    await page.getByLabel('Reason').fill('The quarter');
    await page.reload();
    const plan = await answerTo(page, '/api/fleets/plans', () => button(page, 'Plan the fleet').click());
    await sees(page, 'Change 1, for 2 clusters');
    await expectAllOf(page, fleetResultLines(plan).slice(1, -2));
    await expectAccessible(page);

    const [download] = await Promise.all([
      page.waitForEvent('download'),
      button(page, 'Download the fleet file').click(),
    ]);
    const env = { TEMPORAL_ADDRESS: team.temporal.address, PAWL_TASK_QUEUE: team.taskQueue };
    const { stdout } = expectExit(
      await runCli(['fleet', 'plan', '-f', await download.path(), '-o', 'json'], { env }),
      0,
    );
    expect(JSON.parse(stdout).digest).toBe(plan.digest);
    expect(parseYaml(await readFile(await download.path(), 'utf8'), 'it')).toMatchObject({
      ...{ concurrency: 2, failureBudget: 1, reason: 'The quarter' },
      stages: [
        {
          waves: [
            { canary: true, clusters: [{ name: 'blog' }] },
            { requireApproval: true, soak: '1h', window: { open: [{ end: '24:00' }] }, clusters: [{ name: 'web' }] },
            { clusters: [{ name: 'shop' }] },
          ],
        },
      ],
    });

    await page.getByLabel('Failure budget').fill('2');
    await sees(page, 'This plan is out of date');
    expect(await button(page, 'Start this fleet').isDisabled()).toBe(true);
    await page.getByLabel('Failure budget').fill('1');
    await button(page, 'Start this fleet').click();
    await page.waitForURL('**/runs/*');
    const [dora, run] = [await team.as('dora'), page.url().split('/').at(-1)];
    expect((await dora.until(run, 'awaitingApproval')).status).toMatchObject({
      heldTo: plan.digest,
      reason: 'The quarter',
      requester: { name: 'dora@example.com', verified: true },
      step: { id: '1-kubernetes/wave-3' },
    });
    expect(
      await Promise.all(webs.map(async (web) => (await web.fleet()).find((each) => each.includes('control-plane')))),
    ).toEqual(['shop-control-plane v1.33.0', 'blog-control-plane v1.33.1']);
    await dora.ask(`/api/runs/${run}/abort`, {});
  });

  test('a cluster that refuses the fleet has its ways out as buttons, and they change the goal', async () => {
    const { namespace } = await team.web({ image: 'node:v1.33.0', deployments: {} });
    const page = await open('dora', `/route?namespace=${namespace}&clusterSelector=env=dev&kubernetesVersion=v1.33.1`);
    await button(page, 'Plan the fleet').click();
    const verdict = page.getByRole('alert').filter({ hasText: 'This fleet is refused.' });
    await sees(verdict, 'keeps its pinned image');
    expect(await page.locator('main').innerText()).not.toMatch(/upgrade\.\w+|--[a-z]/);
    await verdict.getByRole('button', { name: /^Waive / }).click();
    await verdict.waitFor({ state: 'detached' });
    await button(page, 'Plan the fleet').click();
    await sees(page, /Change 1, for/);
    expect([await verdict.count(), await button(page, 'Start this fleet').isEnabled()]).toEqual([0, true]);
  });

  test("an option is a button: it fills its field and plans again, or leads to a plan with the run's request", async () => {
    const web = await team.web({ image: 'node:v1.33.0', deployments: {} });
    const page = await open('dora', `${planOf(web)}&timeouts={step: 1s}&reason=Why+not`);
    await button(page, 'Machine image').click();
    expect(await page.evaluate('document.activeElement.name')).toBe('image');
    await expectAccessible(page);
    await button(page, 'Waive pinned-image:control-plane').click();
    await button(page, 'Start this plan').click();
    await page.waitForURL('**/runs/*');
    const run = page.url().split('/').at(-1);
    await button(page, `Supersede ${run}`).first().click();
    await sees(page, 'its image holds another version');
    const address = page.url();
    await page.getByLabel('Machine image').fill('node:v1.33.1');
    await button(page, 'Plan').click();
    await button(page, 'Start this plan').waitFor();
    const labels = ['Kubernetes version', 'Checks to waive', 'Run to supersede', 'Time limits', 'Reason'];
    expect(await Promise.all(labels.map((label) => page.getByLabel(label).inputValue()))).toEqual([
      'v1.33.1',
      'pinned-image:control-plane',
      run,
      '{step: 1s}',
      'Why not',
    ]);

    await page.goto(`${team.url}/clusters/dev/${web.namespace}/web`);
    await button(page, `Supersede ${run}`).click();
    await page.waitForURL(address);
  });

  test('a route of 1,000 clusters stays short, and its findings have buttons', async () => {
    const clusters = Array.from({ length: 1000 }, (_, index) => ({ version: index % 4 ? 'v1.32.1' : 'v1.31.1' }));
    const found = routeOf({ name: 'dev', core: 'v1.10.12', clusters }, { kubernetesVersion: 'v1.34' });
    const remedy = advice`Run \`${command`kubectl get pods`}\`, or use ${option('waive', ['settled'])} or ${option('rotate', true)}.`;
    const needs = found.stages.at(-1).clusters.map(({ cluster, namespace, name }) => ({
      ...cause('settled/rolling', `${name} is rolling.`, remedy),
      ...{ cluster, namespace, name },
    }));
    const json = { machines: 1, blockers: [], warnings: [], unknowns: [], ...found, needs, runsFleets: true };
    const page = await open('dora', '/route');
    await page.route('**/api/route', (route) => route.fulfill({ json }));
    await page.goto(`${team.url}/route?kubernetesVersion=v1.34`);
    await sees(page, 'To supply or mend first (1000)');
    await sees(page, 'Run kubectl get pods, or use Waive settled or Rotate.');
    const stage = page.getByRole('region', { name: /Kubernetes and machines/ }).last();
    await button(stage, 'Move clusters').click();
    await stage.getByLabel('Filter by name').fill('web9');
    await stage.getByLabel('Move all that match to').selectOption('Left out');
    await sees(page, '111 left out');
    expect(await page.evaluate('document.documentElement.scrollHeight')).toBeLessThan(4000);
    await expectAccessible(page);

    const again = page.waitForRequest('**/api/route');
    await button(page, 'Waive settled').first().click();
    expect((await again).postDataJSON().goal).toEqual({ kubernetesVersion: 'v1.34', waive: ['settled'] });
    await sees(page, '111 left out');

    // The page words a plan of any kind, so Constellation's needs no cluster of its own here.
    const details = { parts: [{ name: 'image', state: 'leftToUpstream', from: 'v2.6.0', to: 'v2.7.0' }] };
    const plan = { type: 'upgradeConstellation', digest: 'a1', changes: true, summary: ['all'], checks: [], details };
    await page.route('**/api/plans', (route) =>
      route.fulfill({ json: { plan, changes: [], causes: [], warnings: [] } }),
    );
    await button(page, 'Rotate').first().click();
    await page.waitForURL(/\/plan\?workload=dev%2Fteam%2Fweb\d+&.*version=v1\.34.*rotate=yes/);
    await sees(page, 'left out');
    await expectAllOf(page, linesOf(plan));
  });
});
