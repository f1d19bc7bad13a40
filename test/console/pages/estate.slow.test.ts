import { expect, test } from 'vitest';

import { button, go, inBrowser, MARKUP, sees, WITH_PROVIDERS } from './support.js';

inBrowser(WITH_PROVIDERS, ({ team, open }) => {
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
});
