import { join } from 'node:path';
import { Redactor } from '../../src/api/redactor.js';
import { loadClusterctlConfig } from '../../src/config/clusterctl.js';
import { dumpYaml } from '../../src/lib/text/yaml.js';
import { Releases } from '../../src/releases/releases.js';
import { folderWith } from '../lib/text/support.js';

export const DEMO = { type: 'InfrastructureProvider', name: 'demo' };

export function metadata(contract = 'v1beta1') {
  return dumpYaml({
    apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
    kind: 'Metadata',
    releaseSeries: [{ major: 1, minor: 0, contract }],
  });
}

export function configMap(name) {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
}

/** Releases with a home folder of their own, which holds `files` and the clusterctl config. */
export async function releasesFor(config, env = {}, files = {}, options = {}) {
  const home = folderWith({ ...files, 'clusterctl.yaml': dumpYaml(config) });
  const loaded = await loadClusterctlConfig({ path: join(home, 'clusterctl.yaml'), env: { HOME: home, ...env } });
  const redactor = new Redactor();
  const progress = [];
  const releases = new Releases(loaded, { redactor, progress: (text) => progress.push(text), ...options });
  return { releases, redactor, progress, home };
}
