import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { installSamples, writeSampleRepository } from '../../../lab/samples/index.js';
import { workloadCrds } from '../../../lab/workload/crds.js';
import { buildPages, CHROMIUM, newTab, startBrowser } from '../browser.js';
import { startTeam } from '../support.js';

export const MARKUP = '<img src=x onerror="throw 1"> & <b>bold</b>';

export const sees = (page, text) => page.getByText(text).first().waitFor();
export const button = (page, name) => page.getByRole('button', { name, exact: true });
export const go = (page, name) => page.getByRole('link', { name, exact: true }).click();

export async function control(page, name, within = page) {
  await button(within, name).click();
  await button(page.getByRole('dialog'), name).click();
}

/** For `startTeam`: a management cluster with the sample Cluster API v1.11.0, which can be upgraded. */
export const WITH_PROVIDERS = {
  worker(lab) {
    const clusterctlConfig = writeSampleRepository(join(lab.dir, 'releases'), { without: ['v1.12.0'] });
    const named = (env) => ({ kubeconfig: lab.kubeconfig, labels: { env }, clusterctlConfig });
    return { clusters: { lab: named('prod'), dev: named('dev') } };
  },
  async install(lab) {
    // The sample Cluster API brings the Cluster's own CRD.
    const others = workloadCrds('v1beta2').filter(({ spec }) => spec.names.kind !== 'Cluster');
    await lab.load(others, { fieldManager: 'lab' });
    await installSamples(lab, { core: 'v1.11.0', infrastructure: false });
  },
};

/** A suite with a team's console and a browser. `tests` gets the team, which is filled in before the first test. */
export function inBrowser(options, tests) {
  describe.skipIf(!CHROMIUM)('in a browser (skipped where chromium is not on PATH)', { timeout: 300_000 }, () => {
    const team = {};
    let browser;

    beforeAll(async () => {
      const [started, launched] = await Promise.all([startTeam({ pagesIn: buildPages, ...options }), startBrowser()]);
      Object.assign(team, started);
      browser = launched;
    });

    afterAll(async () => {
      await browser?.close();
      await team.stop?.();
      expect(team.faults).toEqual([]);
    });

    /** With the session of one who has logged in or, with no name, with none. */
    async function open(name, path) {
      const page = await newTab(browser);
      if (name)
        await page.context().addCookies((await team.as(name)).cookies.map((each) => ({ ...each, url: team.url })));
      await page.goto(team.url + path);
      return page;
    }

    tests({ team, open });
  });
}
