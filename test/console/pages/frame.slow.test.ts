import { expect, test } from 'vitest';
import { expectAccessible } from '../browser.js';

import { button, go, inBrowser, sees } from './support.js';

inBrowser({}, ({ team, open }) => {
  test('an empty view and an error say what to do', async () => {
    const page = await open(undefined, '/runs');
    await go(page, 'Log in');
    await page.getByLabel('Name').fill('vera');
    await page.keyboard.press('Enter');
    await sees(page, 'vera@example.com');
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

  test("the command line's login page gives a code", async () => {
    const page = await open('anna', `/login/${'a'.repeat(43)}`);
    await button(page, 'Show the code').click();
    expect(await page.getByLabel('Paste this code').inputValue()).toMatch(/^ey[\w.-]{100,}$/);
    await expectAccessible(page);
  });
});
