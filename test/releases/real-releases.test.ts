import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { labelOf } from '../../src/config/provider-types.js';
import { keyOf } from '../../src/kube/objects.js';
import { releasesFor } from './support.js';

const shared = resolve(import.meta.dirname, '../../../shared');

/** The paths at which `live` lacks or contradicts something in `wanted`. */
function differences(wanted, live, path) {
  if (typeof wanted !== 'object' || wanted === null) return wanted === live ? [] : [path];
  if (typeof live !== 'object' || live === null) return [path];
  if (Array.isArray(wanted) && wanted.length !== live.length) return [path];
  return Object.entries(wanted).flatMap(([key, each]) => differences(each, live[key], `${path}.${key}`));
}

describe.skipIf(!existsSync(join(shared, 'golden')))('real releases (skipped without ../shared)', () => {
  it.each(['init-v1.7.1', 'init-v1.10.10', 'upgraded-v1.11.11', 'init-v1.13.5', 'upgraded-v1.14.0'])(
    'renders the objects that clusterctl left in %s',
    async (state) => {
      const golden = JSON.parse(gunzipSync(readFileSync(join(shared, 'golden', `${state}.json.gz`))).toString());
      const inventory = golden.filter((each) => each.kind === 'Provider');
      const providers = inventory.map(({ providerName: name, type, version }) => {
        const folder = join(shared, 'releases', labelOf(type, name), version);
        return {
          name,
          type,
          url: join(
            folder,
            readdirSync(folder).find((file) => file.includes('components')),
          ),
        };
      });
      const { releases } = await releasesFor(
        { providers, 'cert-manager': { url: join(shared, 'releases/cert-manager/latest/cert-manager.yaml') } },
        { AWS_B64ENCODED_CREDENTIALS: 'c2FtcGxl' },
      );
      const certManager = golden.find((each) => each.kind === 'Deployment' && each.metadata.name === 'cert-manager');
      const rendered = await Promise.all([
        releases.renderCertManager(
          certManager.metadata.annotations['cert-manager.clusterctl.cluster.x-k8s.io/version'],
        ),
        ...inventory.map((each) =>
          releases.renderProvider({ type: each.type, name: each.providerName }, each.version, each.metadata.namespace),
        ),
      ]);
      const objects = rendered.flatMap((each) => each.objects);
      const live = new Map(golden.map((each) => [keyOf(each), each]));
      expect(objects.length).toBeGreaterThan(100);
      const found = objects.flatMap((each) => differences(each, live.get(keyOf(each)), keyOf(each)));
      // Controllers write these two, so the recorded states leave them out.
      expect(found.filter((path) => !/clientConfig\.caBundle$|aggregated-manager-role\.rules$/.test(path))).toEqual([]);
      const keys = new Set(objects.map(keyOf));
      expect(golden.map(keyOf).filter((key) => !keys.has(key) && !/clusterctl|Endpoint/.test(key))).toEqual([]);
    },
  );
});
