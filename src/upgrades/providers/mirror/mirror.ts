import { messageOf, Refusal, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { Redactor } from '../../../api/redactor.js';
import { loadClusterctlConfig } from '../../../config/clusterctl.js';
import { tablesOf } from '../../../config/tables.js';
import { loadWorkerConfig } from '../../../config/worker-config.js';
import { KubeClient } from '../../../kube/client.js';
import { openKubeconfig } from '../../../kube/kubeconfig/kubeconfig.js';
import { dig, isJsonObject, type KubeObject } from '../../../kube/objects.js';
import { DEPLOYMENT } from '../../../kube/types.js';
import { readTextFile } from '../../../lib/text/decode.js';
import { parseYamlDocuments } from '../../../lib/text/yaml.js';
import { findTool } from '../../../lib/tools/index.js';
import { CLUSTERCTL_LABEL } from '../../../releases/labels.js';
import { Releases } from '../../../releases/releases.js';
import type { PlanUpgradeInput } from '../input.js';
import { listRecords, PROVIDER } from '../inventory.js';
import { fetchContents } from './contents.js';
import { type Mirror, writeMirror } from './write.js';

export interface MirrorOptions {
  dir: string;
  /** A file that stands in for the cluster. */
  inventory?: string;
  kubeconfig?: string;
  context?: string;
  config?: string;
  request: PlanUpgradeInput;
  progress(text: string): void;
}

/** Fetches everything first, so that a failure leaves the folder as it was. */
export async function makeMirror(options: MirrorOptions): Promise<Mirror> {
  const { dir, inventory, kubeconfig, context, config, request, progress } = options;
  const { env } = process;
  const redactor = new Redactor();
  const paths = kubeconfig ? [kubeconfig] : undefined;
  const fromCluster = async () => exportFrom(new KubeClient(await openKubeconfig({ paths, context, env, redactor })));
  try {
    const exported = await (inventory ? readExport(inventory) : fromCluster());
    const releases = new Releases(await loadClusterctlConfig({ path: config, env }), { redactor, progress });
    const tables = tablesOf((await loadWorkerConfig({ env })).tables);
    const contents = await fetchContents(tables, releases, exported, request);
    const temporal = await findTool('temporal', { log: progress });
    return await writeMirror(dir, { ...contents, warnings: redactor.deep(contents.warnings) }, temporal);
  } catch (error) {
    if (error instanceof Refusal) throw new Refusal(redactor.deep(error.causes));
    const detail = redactor.text(messageOf(error));
    throw refusal('unreachable/mirror', say`${{ detail }}`, 'Check the connection, and try again.');
  }
}

/** The file leaves the cluster's network, so it goes without the controllers' settings, which may hold credentials. */
export const EXPORT_COMMAND = `kubectl get providers.clusterctl.cluster.x-k8s.io,deployments -A -l ${CLUSTERCTL_LABEL} -o json | jq 'del(.. | objects | .env, .args, .command, ."kubectl.kubernetes.io/last-applied-configuration")'`;

/** The inventory records and clusterctl's Deployments, from the cluster itself. */
export async function exportFrom(kube: KubeClient): Promise<KubeObject[]> {
  return (await Promise.all([listRecords(kube), kube.list(DEPLOYMENT, { labels: CLUSTERCTL_LABEL })])).flat();
}

/** The same from a file that kubectl wrote: YAML or JSON, a list or separate documents. */
export async function readExport(path: string): Promise<KubeObject[]> {
  const documents = parseYamlDocuments(await readTextFile(path, 'the exported inventory'), path);
  const isObject = (each: unknown): each is KubeObject =>
    isJsonObject(each) && isJsonObject(each.metadata) && typeof each.apiVersion === 'string';
  const objects = documents.flatMap((document) => dig(document, 'items') ?? document).filter(isObject);
  if (objects.some(({ kind }) => kind === PROVIDER.kind)) return objects;
  const remedy = `Export it with: ${EXPORT_COMMAND}`;
  throw refusal('inventory/empty-export', say`${{ path }} holds no Provider record.`, remedy);
}
