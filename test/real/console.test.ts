import { expect, test } from 'vitest';
import { PROVIDER } from '../../lab/golden.js';
import { startRealLab } from '../../lab/real/lab.js';
import { runnableState, TO_1_14, writeRunnableConfig } from '../../lab/real/releases.js';
import { NODE_STARTUP, RealWorkload } from '../../lab/real/workload.js';
import { button, control, go, inBrowser, sees } from '../console/pages/support.js';
import { machineIds } from './support.js';

const { from, to, kubernetes } = TO_1_14;
const PROVIDERS = ['cluster-api', 'bootstrap-kubeadm', 'control-plane-kubeadm', 'infrastructure-docker'];
const PATIENCE_MS = 900_000;

const ON_REAL_CONTROLLERS = {
  startLab: startRealLab,
  labOptions: { kubernetes: kubernetes.newest },
  install: (lab) => lab.load(runnableState(`init-${from}`)),
  worker(lab) {
    const clusterctlConfig = writeRunnableConfig(lab.dir, TO_1_14);
    return { clusters: { lab: { kubeconfig: lab.kubeconfig, clusterctlConfig } }, approvals: [] };
  },
};

inBrowser(ON_REAL_CONTROLLERS, ({ team, open }) => {
  const state = (page, name) =>
    page.getByRole('status').getByText(name, { exact: true }).first().waitFor({ timeout: PATIENCE_MS });

  /** From the list of clusters, as a person does. */
  async function start(cluster, fields) {
    const page = await open('olga', '/clusters');
    await page.getByLabel(`Choose ${cluster}`, { exact: true }).check();
    await page.getByRole('button', { name: /Plan an upgrade/ }).click();
    await button(page, 'Plan').waitFor();
    for (const fold of await page.locator('form summary').all()) await fold.click();
    for (const [label, text] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(text);
    await button(page, 'Plan').click();
    await button(page, 'Start this plan').click();
    await page.waitForURL('**/runs/*');
    return page;
  }

  test('the console upgrades the providers and a cluster, shows a blocked Machine, and rolls it back', async () => {
    const web = await new RealWorkload(team.lab, { name: 'web', controlPlane: 1, workers: 1 }).create();
    const key = `lab/${web.namespace}/web`;

    const providers = await start('lab', { 'Or versions': PROVIDERS.map((name) => `${name}:${to}`).join(', ') });
    await state(providers, 'done');
    expect((await team.lab.kube.list(PROVIDER)).map(({ version }) => version)).toEqual(PROVIDERS.map(() => to));

    await web.untilHealthy();
    const upgrade = await start(key, { 'Kubernetes version': 'v1.32.8' });
    await sees(upgrade.getByRole('list', { name: 'Machines' }), 'joining');
    await state(upgrade, 'done');
    expect(await web.machines()).toEqual(['control-plane v1.32.8', 'worker v1.32.8']);
    await go(upgrade, 'Clusters');
    await sees(upgrade.getByRole('row').filter({ hasText: `${web.namespace}/web` }), 'v1.32.8');

    const before = await machineIds([web]);
    const page = await start(key, {
      'Other fields': `[{target: web, path: ${NODE_STARTUP}, value: 10h}]`,
      'Time limits': '{step: 45s}',
    });
    await state(page, 'blocked');
    const [stuck] = (await machineIds([web])).filter((name) => !before.includes(name));
    await sees(page.getByRole('alert'), stuck);
    const blocking = page.getByRole('list', { name: 'Machines' }).getByRole('listitem').filter({ hasText: 'blocks' });
    expect(await blocking.innerText()).toContain(stuck);
    await control(page, 'Roll back', page.getByRole('alert'));
    await state(page, 'rolled back');
    await web.untilHealthy();
    expect(await machineIds([web])).toEqual(before);
  }, 1_800_000);
});
