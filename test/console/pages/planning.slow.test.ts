import { expect, test } from 'vitest';
import { cause } from '../../../src/api/errors.js';
import { advice, command, option } from '../../../src/api/remedies.js';
import { refOf } from '../../../src/kube/objects.js';
import { refusals } from '../../upgrades/workload/support.js';
import { expectAccessible } from '../browser.js';
import { PATCH } from '../support.js';

import { button, control, go, inBrowser, MARKUP, sees, WITH_PROVIDERS } from './support.js';

inBrowser(WITH_PROVIDERS, ({ team, open }) => {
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
});
