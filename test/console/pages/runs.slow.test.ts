import { expect, test } from 'vitest';
import { waitFor } from '../../../lab/wait.js';
import { concurrently } from '../../../src/kube/concurrently.js';
import { startFleet } from '../../fleet/stand-ins.js';
import { waitingOn } from '../../upgrades/workload/support.js';
import { expectAccessible } from '../browser.js';
import { scheduleOn } from '../schedules.js';
import { PATCH } from '../support.js';
import { button, control, go, inBrowser, sees } from './support.js';

const TYPE = 'upgradeWorkloadCluster';

const state = (page, name) => page.getByRole('status').getByText(name, { exact: true }).waitFor();
const panel = (page, name) => page.locator('.panel').filter({ has: page.getByRole('heading', { name, exact: true }) });
const rowOf = (page, text) => page.getByRole('row').filter({ hasText: text });

async function expectOnFirstScreen(page, ...parts) {
  const desk = page.viewportSize();
  await page.setViewportSize({ width: 360, height: 740 });
  await page.evaluate('scrollTo(0, 0)');
  for (const part of parts) {
    const { y, height } = await part.boundingBox();
    expect(y + height, String(part)).toBeLessThanOrEqual(740);
  }
  await page.setViewportSize(desk);
}

inBrowser({}, ({ team, open }) => {
  const memberOf = ({ namespace, name }) => ({ cluster: 'dev', namespace, name });

  test('a run shows its steps, its Machines and the time left, then the Machine that blocks it and each way out', async () => {
    const web = await team.web({ deployments: { first: 1, workers: 2 } });
    web.setFaults({ undrainable: ['first', 'workers'] });
    const input = { ...web.input, cluster: 'dev', waive: ['settled'], requireApproval: true };
    const { run, workflowId } = await (await team.as('dora')).start({ ...input, timeouts: { step: '12s' } });
    const page = await open('dora', `/runs/${run}`);
    await state(page, 'awaiting approval');
    const asked = /Cluster\s+team-\d+\/web of dev.*Waived\s+settled\s+Point of no return\s+the first Machine/s;
    expect(await panel(page, 'Awaiting approval').innerText()).toMatch(asked);
    const marked = page.locator('.timeline > li').filter({ hasText: 'Point of no return' });
    expect(await marked.innerText()).toMatch(/^Roll the control plane.*Ahead, in this step/s);
    await button(panel(page, 'Awaiting approval'), 'Approve').click();
    expect(await page.getByRole('dialog').innerText()).toMatch(asked);
    await button(page.getByRole('dialog'), 'Approve').click();

    await team.attach(workflowId).until(waitingOn(/first.*draining/));
    web.setFaults({ undrainable: ['workers'] });
    await sees(page, /Under a minute left for the other 2\. That is at this run's pace so far: \d+s each, over \d of/);
    await sees(marked, 'Passed');

    await state(page, 'blocked');
    expect(await page.getByRole('main').innerText()).not.toMatch(/minute left|pawl (resume|rollback|abort)/);
    const machines = await web.kube.list(
      { apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Machine' },
      { namespace: web.namespace },
    );
    const stuck = machines.find(({ metadata }) => metadata.deletionTimestamp).metadata.name;
    const list = page.getByRole('list', { name: 'Machines' }).getByRole('listitem');
    expect(await list.count()).toBe(machines.length);
    expect(await list.first().innerText()).toMatch(new RegExp(`^${stuck} blocks the run.*v1.33.0\\s+leaving$`, 's'));
    const alert = page.getByRole('alert');
    await sees(alert, 'A rollback is not possible.');
    await button(alert, `Supersede ${run}`).waitFor();
    await expectOnFirstScreen(page, alert.getByText(stuck), button(alert, 'Resume'), button(alert, 'Abort'));
    await expectAccessible(page);

    const viewer = (await open('vera', `/runs/${run}`)).getByRole('alert');
    await sees(viewer, 'It needs the role operator.');
    expect(await button(viewer, 'Resume').isDisabled()).toBe(true);
    web.setFaults({});
    await control(page, 'Resume', alert);
    await state(page, 'done');
    // Only the plan's options are left, which lead to a new plan.
    const buttonsIn = (part) => part.getByRole('button').allInnerTexts();
    expect(await buttonsIn(page.getByRole('main'))).toEqual(await buttonsIn(panel(page, 'Plan')));

    // History finds it by each text that its row shows.
    await go(page, 'Record');
    const shown = (await rowOf(page, run).innerText()).split(/[\t\n]+/).filter(Boolean);
    expect(shown).toEqual(
      expect.arrayContaining([`${web.namespace}/web of dev`, expect.stringMatching(/^approve: dora/), 'done']),
    );
    await expectAccessible(page);
    const dora = await team.as('dora');
    for (const search of shown) {
      const { runs } = await dora.ask(`/api/history?${new URLSearchParams({ search })}`);
      expect(
        runs.map((each) => each.run),
        search,
      ).toContain(run);
    }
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
    await control(page, 'Resume', page.getByRole('alert'));
    await state(page, 'done');
  });

  test('a run whose new Machine never joins is rolled back beside that cause', async () => {
    const web = await team.web({ image: undefined });
    web.setFaults({ unjoinable: ['bad'] });
    const input = { ...memberOf(web), image: 'bad', timeouts: { step: '5s' } };
    const { run } = await (await team.as('dora')).start(input);
    const page = await open('dora', `/runs/${run}`);
    await sees(page.getByRole('listitem').filter({ hasText: 'blocks the run' }), 'joining');
    await control(page, 'Roll back', page.getByRole('alert'));
    await state(page, 'rolled back');
    await sees(panel(page, 'Steps of the rollback'), 'Restore the control plane');
  });

  test("a fleet's wave is approved with its risks in view, and a blocked cluster is skipped beside its cause", async () => {
    const [good, bad, later] = await Promise.all([team.web(), team.web(), team.web()]);
    const [goodKey, badKey] = [good, bad].map(({ namespace }) => `dev/${namespace}/web`);
    bad.setFaults({ undrainable: ['workers'] });
    const fleet = await startFleet(team, {
      name: 'shop',
      waves: [
        { name: 'first', clusters: [good, bad].map(memberOf), concurrency: 2, requireApproval: true, soak: '1h' },
        { name: 'second', clusters: [memberOf(later)] },
      ],
      upgrade: { type: TYPE, ...PATCH, waive: ['settled'], timeouts: { step: '7s' } },
    });
    const { run } = await fleet.until('awaitingApproval');
    const page = await open('ben', '/approvals');
    const asked = new RegExp(
      `Wave\\s+first\\s+Clusters \\(2\\)\\s+${goodKey}, ${badKey}\\s.*Waived\\s+settled\\s+Point of no return\\s+the first Machine`,
      's',
    );
    expect(await panel(page, 'fleet:shop').innerText()).toMatch(asked);
    await expectAccessible(page);
    await go(page, run);
    await button(panel(page, 'Awaiting approval'), 'Approve').click();
    expect(await page.getByRole('dialog').innerText()).toMatch(asked);
    await button(page.getByRole('dialog'), 'Approve').click();

    await state(page, 'blocked');
    await sees(page.locator('.wave').first(), '1 done');
    await sees(page, '3 clusters; 1 in trouble, of 0 allowed');
    expect(await page.locator('.tally-counts').allInnerTexts()).toEqual(['1 blocked\n1 done', '1 pending']);
    const alert = page.getByRole('alert');
    expect(await alert.innerText()).not.toContain('pawl ');
    const ways = [`Skip ${badKey}`, 'Resume', 'Abort'].map((name) => button(alert, name));
    await expectOnFirstScreen(page, alert.getByText('is draining'), ...ways);
    await expectAccessible(page);
    await go(alert, badKey);
    await sees(page, 'blocks the run');
    await page.goBack();

    const skip = async (name, clusters) => (await team.as(name)).send(`/api/runs/${run}/skip`, { clusters });
    expect([(await skip('anna', [badKey])).status, (await skip('dora', ['nowhere'])).status]).toEqual([403, 409]);
    await ways[0].click();
    await button(page.getByRole('dialog'), 'Skip').click();
    await sees(rowOf(page, badKey), 'Skipped by ben@example.com.');
    await control(page, 'Resume', alert);
    await sees(page, /Soaks for 1h, of which .* are left/);
    await control(page, 'Abort');
    expect((await fleet.result()).outcome).toBe('aborted');
    const ben = await team.as('ben');
    const { runs } = await ben.ask(`/api/history?cluster=dev&search=${run}`);
    expect(runs.find((each) => each.run === run).controls[0]).toMatchObject({
      control: 'skip',
      clusters: badKey,
      verified: true,
    });

    // The lab cannot make a thousand clusters quickly, so this fleet's own answer is enlarged.
    const real = await ben.ask(`/api/runs/${run}`);
    const waves = ['one/a', 'one/b', 'two/a', 'two/b'].map((name) => ({ name, stage: name.slice(0, 3), soakMs: 0 }));
    const clusters = Array.from({ length: 1000 }, (_, index) => ({
      ...real.status.clusters[0],
      cluster: `dev/team/web-${index}`,
      wave: waves[index % 4].name,
      state: index === 999 ? 'failed' : 'done',
    }));
    const json = { ...real, status: { ...real.status, waves, clusters } };
    await page.route(`**/api/runs/${run}`, (route) => route.fulfill({ json }));
    await page.reload();
    await sees(page, '1000 clusters; 1 in trouble');
    expect(await page.locator('.stage h3').allInnerTexts()).toEqual(['one', 'two']);
    expect(await page.locator('.tally-counts').last().innerText()).toBe('1 failed\n249 done');
    expect(await page.locator('tbody tr').first().innerText()).toContain('web-999');
    expect(await page.locator('main *').count()).toBeLessThan(clusters.length);
    await button(page, 'Clusters of wave one/b').click();
    await sees(page, '250 of 1000');
    await page.getByRole('searchbox').fill('web-997');
    await sees(page, '1 of 1000');
    await go(page, 'dev/team/web-997');
    await page.getByRole('heading', { name: `${good.namespace}/web of dev` }).waitFor();
  });

  test('a schedule says what it waits for, is paused, resumed and triggered, and leads to its last run', async () => {
    const web = await team.web();
    const window = { open: [{ days: ['sat'], start: '22:00', end: '23:00' }] };
    const fleet = { waves: [{ clusters: [memberOf(web)], window }], upgrade: { type: TYPE, ...PATCH } };
    await scheduleOn(team, 'tuesdays', 'upgradeFleet', fleet, { cron: '0 9 29 2 tue' });
    await scheduleOn(team, 'patches', TYPE, web.input, { signer: 'olga' });
    const page = await open('olga', '/schedules');
    await sees(rowOf(page, 'tuesdays'), /^Tuesday, Feb 29/);
    await sees(rowOf(page, 'tuesdays'), /^waits until Saturday, Mar 4/);
    await expectAccessible(page);

    const send = async (name, path, body = {}) => (await team.as(name)).send(`/api/schedules/${path}`, body);
    expect((await send('dora', 'tuesdays/trigger')).status).toBe(403);
    expect((await send('ben', 'patches/trigger')).body.causes).toMatchObject([{ code: 'role/own-approver' }]);
    expect((await send('olga', 'patches/trigger', { revision: '00' })).status).toBe(409);
    expect((await send('olga', 'none/pause')).status).toBe(404);

    const row = rowOf(page, 'patches');
    await control(page, 'Pause', row);
    await sees(row, 'Paused by olga@example.com');
    await control(page, 'Resume', row);
    await sees(row, 'Feb 29');
    await sees(row, 'None yet');
    await control(page, 'Run now', row);
    await row.getByRole('link').click();
    await state(page, 'awaiting approval');
    await sees(page, '1 approval from sre, not by the requester');
    expect(page.url()).toMatch(/\/runs\/workload-/);
    expect((await send('olga', 'patches/trigger')).body.causes).toMatchObject([{ code: 'schedule/run-open' }]);
  });

  test('a refused start is in the list of runs, however many plans have been refused since', async () => {
    const dora = await team.as('dora');
    const input = { cluster: 'dev', namespace: 'gone', name: 'web', ...PATCH };
    const { run } = await dora.ask('/api/runs', { type: TYPE, input: { ...input, planDigest: 'a'.repeat(12) } });
    await dora.until(run, 'finished');
    const plan = () => team.options.runs.plan(TYPE, input).catch(({ causes }) => ({ outcome: causes && 'refused' }));
    const plans = await concurrently(Array.from({ length: 50 }), plan, 10);
    expect(plans.filter(({ outcome }) => outcome === 'refused')).toHaveLength(50);
    // Temporal's list lags.
    await waitFor('the plans to be listed', async () => {
      const listed = await team.options.runs.find({ purpose: 'list', closed: 60 });
      return listed.filter(({ workload, outcome }) => workload === 'gone/web' && outcome).length === 51;
    });
    const page = await open('dora', '/runs');
    await sees(rowOf(page, run), 'refused');
    expect(await rowOf(page, 'gone/web').count()).toBe(1);
    await expectAccessible(page);
  });
});
