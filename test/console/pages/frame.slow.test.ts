import { expect, onTestFinished, test } from 'vitest';
import { refOf } from '../../../src/kube/objects.js';
import { startFleet } from '../../fleet/stand-ins.js';
import { expectAccessible } from '../browser.js';
import { PATCH } from '../support.js';
import { button, go, inBrowser, MARKUP, sees } from './support.js';

inBrowser({}, ({ team, open }) => {
  test('an empty view and an error say what to do', async () => {
    const page = await open(undefined, '/runs');
    await go(page, 'Log in');
    await page.getByLabel('Name').fill('vera');
    await page.keyboard.press('Enter');
    await sees(page, 'vera@example.com');
    await sees(page, 'There are no runs that you may see. Plan one under Clusters.');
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

  test("the command line's login page gives a code", async () => {
    const page = await open('anna', `/login/${'a'.repeat(43)}`);
    await button(page, 'Show the code').click();
    expect(await page.getByLabel('Paste this code').inputValue()).toMatch(/^ey[\w.-]{100,}$/);
    await expectAccessible(page);
  });

  test('a bad address gets a page that says so, in words', async () => {
    const page = await open('anna', '/nothing');
    await sees(page, 'No such page');
    for (const [path, text] of [
      ['/runs/%E0%A4%A', 'The address is damaged.'],
      [`/api/runs/${'a'.repeat(2000)}`, 'The address is damaged.'],
      ['/api/nothing', 'There is no such route.'],
      ['/assets/gone.js', 'There is no such route.'],
      [`/api/runs/${encodeURIComponent(MARKUP)}`, MARKUP],
      ['/api/history.csv?since=then', 'The query is not valid at "since"'],
    ]) {
      await page.goto(team.url + path);
      await sees(page.getByRole('alert'), text);
    }
    await go(page, 'Runs');
    await page.getByRole('heading', { name: 'Runs' }).waitFor();
    await page.goto(`${team.url}/login/cut-off`);
    await button(page, 'Show the code').click();
    expect(await page.getByRole('alert').innerText()).not.toMatch(/[\\^$]/);
    expect((await (await team.as('anna')).send('/api/nothing')).body.causes[0].code).toBe('route/unknown');
  });

  /** Holds back the page's requests to this path, until `release`. */
  async function slowLine(page, path) {
    const line = { sent: 0 };
    const released = new Promise((resolve) => Object.assign(line, { release: resolve }));
    await page.route(path, async (route) => {
      line.sent++;
      await released;
      await route.continue();
    });
    return line;
  }

  async function awaitingApproval(more = {}, web = undefined) {
    const olga = await team.as('olga');
    const { run } = await olga.start({ ...(web ?? (await team.web())).input, ...more });
    await olga.until(run, 'awaitingApproval');
    return run;
  }

  const dialogButton = (page, name) => button(page.getByRole('dialog'), name);
  const state = (page, name) => page.getByRole('status').getByText(name, { exact: true }).first().waitFor();

  test('a control on a slow line shows as being sent, goes once, and its answer lasts only while it is true', async () => {
    const web = await team.web();
    web.setFaults({ undrainable: ['workers'] });
    const run = await awaitingApproval({ timeouts: { step: '3s' } }, web);
    const page = await open('anna', `/runs/${run}`);
    const line = await slowLine(page, '**/approve');
    await button(page, 'Approve').click();
    await dialogButton(page, 'Approve').evaluate((element) => [element.click(), element.click()]);
    await sees(page.getByRole('dialog'), 'Sending…');
    expect(await dialogButton(page, 'Cancel').isDisabled()).toBe(true);
    await page.keyboard.press('Escape');
    await page.mouse.click(5, 5);
    expect(await page.getByRole('dialog').count()).toBe(1);
    line.release();
    await state(page, 'blocked');
    expect(line.sent).toBe(1);

    const olga = await open('olga', `/runs/${run}`);
    await button(olga, 'Resume').first().click();
    // The page next hears of the run when it has blocked again.
    const looks = await slowLine(olga, `**/api/runs/${run}*`);
    await dialogButton(olga, 'Resume').click();
    await olga.locator('.notice').waitFor();
    const { status } = await (await team.as('olga')).until(run, 'blocked');
    looks.release();
    await olga.locator(`time[datetime="${status.blocked.since}"]`).first().waitFor();
    expect(await olga.locator('.notice').count()).toBe(0);
    await (await team.as('olga')).ask(`/api/runs/${run}/abort`, {});
  });

  test('with the network down a control says so, until it is back; a question that is overtaken says that', async () => {
    const run = await awaitingApproval();
    const page = await open('olga', `/runs/${run}`);
    await button(page, 'Abort').click();
    await page.context().setOffline(true);
    await dialogButton(page, 'Abort').click();
    await sees(page.getByRole('dialog'), 'The console does not answer.');
    await sees(page, 'What you see below may be out of date.');
    await page.context().setOffline(false);
    await sees(page.getByRole('dialog'), 'The outage is over.');
    await page.getByText('does not answer').waitFor({ state: 'detached' });
    expect((await (await team.as('olga')).ask(`/api/runs/${run}`)).status.phase).toBe('awaitingApproval');

    await (await team.as('ben')).ask(`/api/runs/${run}/abort`, {});
    await sees(page.getByRole('dialog'), 'The run does not take this control now.');
    expect(await dialogButton(page, 'Abort').isDisabled()).toBe(true);
  });

  test('with the worker frozen, a page says how old it is, and an error stays until there is an answer', async () => {
    const web = await team.web();
    await web.kube.patch(refOf(await web.get('Cluster', 'web')), 'merge', { metadata: { labels: { frozen: 'soon' } } });
    const fleet = await startFleet(team, {
      waves: [{ labels: { env: 'dev' }, workloadLabels: { frozen: 'soon' } }],
      upgrade: { type: 'upgradeWorkloadCluster', ...PATCH },
      requireApproval: true,
    });
    const [worker, { run }] = await Promise.all([
      team.spawnWorker(...team.workerConfig),
      fleet.until('awaitingApproval'),
    ]);
    await team.firstWorker.stop();
    const before = await open('olga', `/runs/${run}`);
    await state(before, 'awaiting approval');
    process.kill(worker.pid, 'SIGSTOP');
    onTestFinished(() => process.kill(worker.pid, 'SIGCONT'));

    const page = await open('olga', `/runs/${run}`);
    await sees(before, /may be out of date. It was read .* ago/);
    await sees(page.getByRole('alert'), /No worker/);
    // While the next look waits for its answer.
    await page.waitForRequest(`**/api/runs/${run}`);
    await page.getByRole('alert').locator('.spinner-border').waitFor();
    expect(await page.getByRole('main').innerText()).toMatch(/No worker/);
    expect(await page.getByText('Loading…').count()).toBe(0);
    process.kill(worker.pid, 'SIGCONT');
    await state(page, 'awaiting approval');
    expect(await page.getByText(/No worker|out of date/).count()).toBe(0);
  });
});
