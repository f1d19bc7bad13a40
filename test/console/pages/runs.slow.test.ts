import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refOf } from '../../../src/kube/objects.js';
import { expectExit } from '../../cli/support.js';
import { startFleet } from '../../fleet/stand-ins.js';
import { runCli } from '../../support/cli.js';
import { waitingOn } from '../../upgrades/workload/support.js';
import { expectAccessible } from '../browser.js';
import { PATCH } from '../support.js';

import { button, control, go, inBrowser, sees } from './support.js';

inBrowser({}, ({ team, open }) => {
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
});
