import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { KubeClient } from '../../../kube/client.js';
import { dig, isJsonObject, type KubeObject } from '../../../kube/objects.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { readTextFile } from '../../../lib/text/decode.js';
import { parseYamlDocuments } from '../../../lib/text/yaml.js';
import { CLUSTERCTL_LABEL } from '../../../releases/labels.js';
import { listRecords, PROVIDER } from '../inventory.js';

/** The file leaves the cluster's network, so it goes without the controllers' settings, which may hold credentials. */
export const EXPORT_COMMAND = `kubectl get providers.clusterctl.cluster.x-k8s.io,deployments -A -l ${CLUSTERCTL_LABEL} -o json | jq 'del(.. | objects | .env, .args, .command, ."kubectl.kubernetes.io/last-applied-configuration")'`;

/** The inventory records and clusterctl's Deployments, from the cluster itself. */
export async function exportFrom(kube: KubeClient): Promise<KubeObject[]> {
  return (await Promise.all([listRecords(kube), kube.list(DEPLOYMENT, { labels: CLUSTERCTL_LABEL })])).flat();
}

/** The same from a file that kubectl wrote: YAML or JSON, a list or separate documents. */
export async function readExport(path: string): Promise<KubeObject[]> {
  const documents = parseYamlDocuments(await readTextFile(path, 'the exported inventory'), path);
  const objects = documents
    .flatMap((document) => dig(document, 'items') ?? document)
    .filter(
      (each): each is KubeObject =>
        isJsonObject(each) && isJsonObject(each.metadata) && typeof each.apiVersion === 'string',
    );
  if (objects.some(({ kind }) => kind === PROVIDER.kind)) return objects;
  const remedy = `Export it with: ${EXPORT_COMMAND}`;
  throw refusal('inventory/empty-export', say`${{ path }} holds no Provider record.`, remedy);
}
