import { expect, test } from 'vitest';
import { freePort } from '../../../src/lib/tools/process.js';
import { expectAccessible } from '../browser.js';
import { button, go, inBrowser, MARKUP, sees, WITH_PROVIDERS } from './support.js';

/** As a kubeconfig's context may be named. Nothing listens at its address. */
const DOWN = 'arn:cluster/down';
const server = `https://127.0.0.1:${await freePort()}`;

function worker(lab) {
  const { clusters } = WITH_PROVIDERS.worker(lab);
  return { clusters: { ...clusters, [DOWN]: { kubeconfig: lab.writeKubeconfig({ server }) } } };
}

const panel = (page, name) => page.locator('.panel', { has: page.getByRole('heading', { name, exact: true }) });
const rowOf = (within, text) => within.getByRole('row').filter({ hasText: text });
const listed = (page) => expect.poll(() => page.locator('.cluster-name a').allInnerTexts(), { timeout: 30_000 });

inBrowser({ ...WITH_PROVIDERS, worker }, ({ team, open }) => {
  const labelled = async (labels, more) => {
    const web = await team.web(more);
    await web.patch('Cluster', 'web', { metadata: { labels } });
    return Object.assign(web, { key: `${web.namespace}/web`, input: { ...web.input, cluster: 'dev' } });
  };

  test('the first page says what needs a person and what is behind, and leads to it', async () => {
    const [stuck, waiting, member] = await Promise.all([
      labelled({}, { version: 'v1.32.0' }),
      labelled({ env: 'prod' }, { deployments: { workers: 1, batch: 2 } }),
      labelled({ wave: 'first' }),
    ]);
    stuck.setFaults({ undrainable: ['workers'] });
    const fleet = {
      name: 'patches',
      upgrade: { type: 'upgradeWorkloadCluster', version: 'v1.33.1' },
      waves: [{ name: 'first', labels: { env: 'dev' }, workloadLabels: { wave: 'first' }, requireApproval: true }],
    };
    const [page, blocked] = await Promise.all([
      open('vera', '/'),
      team.start('upgradeWorkloadCluster', { ...stuck.input, version: 'v1.32.1', timeouts: { step: '3s' } }),
      team.start('upgradeWorkloadCluster', { ...waiting.input, requireApproval: true, reason: MARKUP }),
      team.client.workflow.start('upgradeFleet', { taskQueue: team.taskQueue, workflowId: 'patches', args: [fleet] }),
    ]);
    const need = (name) => panel(page, 'Needs you').getByRole('listitem').filter({ hasText: name });
    await sees(need(stuck.key), (await blocked.until('blocked')).blocked.cause);
    await sees(need(waiting.key), MARKUP);
    await sees(need('Fleet patches'), 'awaiting approval');
    await sees(need(DOWN), 'Cannot reach the API server');
    await sees(page, `The providers and workload clusters of ${DOWN} could not be read`);
    // The worker has two names for the lab, so all in it is counted twice.
    await page.getByRole('link', { name: '9 All clusters' }).waitFor();
    await sees(panel(page, 'Kubernetes'), 'ended Feb 28, 2026');
    expect(await panel(page, 'Most urgent').locator('.cluster-name a').allInnerTexts()).toEqual([
      ...[DOWN, stuck.key, stuck.key],
      ...[expect.any(String), expect.any(String)],
    ]);
    await expectAccessible(page);

    await page.getByRole('link', { name: 'v1.32: 2 clusters' }).click();
    await listed(page).toEqual([stuck.key, stuck.key]);
    await page.goBack();
    await button(page, 'Show as a table: Kubernetes').click();
    await sees(rowOf(panel(page, 'Kubernetes'), 'unknown'), '1 cluster');
    await button(page, 'Show as a table: Providers').click();
    await go(rowOf(panel(page, 'Providers'), /cluster-api.*v1.11.0.*v1.11.1.*patch behind/), '2 clusters');
    await listed(page).toEqual(['dev', 'lab']);

    await page.getByLabel('Filter').fill('');
    await page.getByLabel('Show').selectOption('Behind');
    await sees(rowOf(page, DOWN), 'unreachable');
    // Neither holds a lock yet.
    for (const { key } of [waiting, member]) await sees(rowOf(page, `${key}in dev`), 'awaiting approval');
    await expectAccessible(page);
    await page.getByLabel('Filter').fill('env=prod');
    await listed(page).toEqual([waiting.key, waiting.key, 'lab']);
    await page.getByLabel('Filter').fill('no-such-name');
    await sees(page, 'pawl cannot tell which clusters match');
    await page.getByLabel('Filter').fill('down');
    await go(page, DOWN);
    await sees(page.getByRole('alert'), 'Cannot reach the API server');

    await page.goto(`${team.url}/clusters/dev/${waiting.key}`);
    await sees(panel(page, 'Open runs'), 'awaiting approval');
    await sees(rowOf(page, /batch.*MachineDeployment.*v1.33.0/), '2 of 2 ready');
    await sees(panel(page, 'Summary'), 'support ended Jun 28, 2026');
    await sees(panel(page, 'Add-ons'), 'None.');
    expect(await page.getByText('Plan an upgrade').count()).toBe(0);
    await expectAccessible(page);
    await go(page, 'dev');
    await sees(rowOf(panel(page, 'Providers and cert-manager'), 'cluster-api'), 'patch behind');
    await sees(panel(page, 'Findings'), 'cert-manager v1.16.3 supports Kubernetes v1.25 to v1.32');
    await sees(rowOf(panel(page, 'Workload clusters'), stuck.key), 'blocked');
    await expectAccessible(page);
  });

  test('a run that the console has not started changes the version, in an open page and in one that is opened again', async () => {
    const web = await labelled({}, { deployments: {} });
    const page = await open('dora', `/clusters?filter=${web.key}`);
    const has = (version) =>
      page.getByRole('cell', { name: version, exact: true }).first().waitFor({ timeout: 30_000 });
    await has('v1.33.0');
    await team.run('upgradeWorkloadCluster', web.input);
    await has('v1.33.1');
    await page.getByLabel('Filter').fill('v1.33.1');
    await listed(page).toEqual([web.key]);

    await go(page, 'Schedules');
    const { run } = await team.run('upgradeWorkloadCluster', { ...web.input, version: 'v1.33.10' });
    const ended = Date.now();
    await go(page, 'Clusters');
    await has('v1.33.10');
    const readAt = await page
      .getByText(/^Read \d/)
      .locator('time')
      .getAttribute('datetime');
    expect(Date.parse(readAt)).toBeGreaterThanOrEqual(ended);
    await page.getByLabel('Filter').fill('v1.33.1');
    await sees(page, 'No cluster matches.');

    await page.getByLabel('Filter').fill('v1.33.10');
    await go(page, web.key);
    await sees(rowOf(panel(page, 'Runs on record'), run), 'done');
    expect(await panel(page, 'Runs on record').getByRole('row').count()).toBe(3);
    await go(page, 'Plan an upgrade');
    expect(new URL(page.url()).searchParams.get('workload')).toBe(`dev/${web.key}`);
    await page.goto(`${team.url}/clusters/dev/${web.namespace}/none`);
    await sees(page, 'dev has no such workload cluster.');
    await page.goto(`${team.url}/clusters/lab`);
    await sees(page, 'no such management cluster, or you may not see it');
  });

  // The report stands in for that of a cluster with so many, which would take the lab minutes to make.
  test('a thousand rows are paged, filtered and sorted, and the URL keeps all that', async () => {
    const workloads = Array.from({ length: 1000 }, (_, index) => ({
      namespace: 'shops',
      name: `shop-${index}`,
      labels: { tier: index % 20 < 19 ? 'web' : 'db' },
      version: `v1.33.${index % 20}`,
      machines: { ready: 3, total: 3 },
      next: {},
      obstacles: index === 700 ? [{ check: 'paused', message: MARKUP }] : [],
    }));
    const page = await open('dora', '/schedules');
    const json = { cluster: 'dev', state: 'complete', faults: [], components: [], workloads };
    await page.route('**/report', (route) => route.fulfill({ json }));
    await go(page, 'Clusters');
    await sees(page, 'Page 1 of 21; 1001 rows');
    expect(await page.getByRole('row').nth(1).innerText()).toContain('shop-700');
    await page.getByLabel('Filter').pressSequentially('SHOP-7 tier=web');
    await button(page, 'Kubernetes').click();
    await button(page, 'Kubernetes').click();
    await page.reload();
    expect(await page.getByRole('row').nth(1).innerText()).toMatch(/shop-78\s.*v1.33.18/s);
    await page.getByLabel('Show').selectOption('With findings');
    await sees(page, MARKUP);
    expect(await page.getByRole('row').count()).toBe(2);
  });

  test('with no worker, a filtered list shows the error, and no page says that all is well', async () => {
    const before = await open('dora', '/clusters?filter=no-such-name');
    await sees(before, 'No cluster matches.');
    await team.firstWorker.stop();
    // Temporal would remember the worker, and pawl would wait half a minute for it to come back.
    await team.temporal.restart();
    await button(before, 'Read again').click();
    const [list, first] = await Promise.all([open('dora', '/clusters?filter=team'), open('dora', '/')]);
    for (const page of [before, list, first]) await sees(page.getByRole('alert'), 'No worker is taking tasks');
    await sees(before, 'What you see below may be out of date.');
    for (const page of [before, list]) expect(await page.getByText('No cluster matches').count()).toBe(0);
    await sees(panel(first, 'Needs you'), 'unreachable');
  });
});
