/** Helm's records, as its driver for Secrets stores them. */
import { gzipSync } from 'node:zlib';
import { concurrently } from '../../src/kube/concurrently.js';
import { NAMESPACE, SECRET } from '../../src/kube/types.js';
import type { Random } from './random.js';
import type { Site } from './site.js';

const FOR_EACH_NAMESPACE = 30;

const newTally = () => ({ count: 0, outdated: [] as string[] });

/** Grows the lab to `size.releases`, and names those that hold an API which Kubernetes has removed. */
export async function withReleases(site: Site): Promise<string[]> {
  const { kube } = site.lab;
  const tally = site.once(newTally);
  const numbers = [...Array(site.size.releases).keys()].slice(tally.count);
  const namespaceOf = (n: number) => `apps-${Math.floor(n / FOR_EACH_NAMESPACE)}`;
  for (const name of new Set(numbers.map(namespaceOf))) await kube.create({ ...NAMESPACE, metadata: { name } });
  await concurrently(numbers, async (n) => {
    const random = site.random.of(`release ${n}`);
    const [namespace, name] = [namespaceOf(n), `${random.word()}-${n}`];
    const isOutdated = n % 200 === 7;
    if (isOutdated) tally.outdated.push(`${namespace}/${name}`);
    const release = packed(random, namespace, name, isOutdated ? 'policy/v1beta1' : 'policy/v1');
    // An upgrade that failed leaves the revision before it deployed.
    const statuses = [
      ...Array(random.between(0, 2)).fill('superseded'),
      'deployed',
      ...(random.percent(5) ? ['failed'] : []),
    ];
    for (const [index, status] of statuses.entries()) {
      const labels = { owner: 'helm', name, status, version: String(index + 1) };
      const metadata = { namespace, name: `sh.helm.release.v1.${name}.v${index + 1}`, labels };
      await kube.create({ ...SECRET, type: 'helm.sh/release.v1', metadata, data: { release } });
    }
  });
  tally.count = site.size.releases;
  return tally.outdated;
}

/** Most take a few kilobytes, and one in fifty some hundred. */
function packed(random: Random, namespace: string, name: string, budgetVersion: string): string {
  const objects = random.percent(2) ? random.between(200, 600) : random.between(3, 30);
  const documents = Array.from({ length: objects }, (_, n) => {
    const lines = random.bytes(200).toString('hex').replace(/.{20}/g, `    ${random.word()}-$&: enabled in ${name}\n`);
    return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}-${n}\ndata:\n  settings: |\n${lines}`;
  });
  const budget = `apiVersion: ${budgetVersion}\nkind: PodDisruptionBudget\nmetadata:\n  name: ${name}\n`;
  const templates = documents.map((text, n) => ({ name: `templates/${n}.yaml`, data: btoa(text) }));
  const chart = { metadata: { name: random.word(), version: `1.${random.between(0, 30)}.0` }, templates };
  const record = { name, namespace, chart, manifest: [...documents, budget].join('---\n') };
  return btoa(gzipSync(JSON.stringify(record), { level: 1 }).toString('base64'));
}
