import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { DURATION_PATTERN, durationMs } from '../api/duration.js';
import { waivers } from '../api/options.js';
import { parseInput } from '../api/parse.js';
import { hasLabels } from '../api/selector.js';
import { withValueAt } from '../kube/paths.js';
import { dig } from '../lib/json.js';
import { readTextFile } from '../lib/text/decode.js';
import { type Environment, homeOf } from '../lib/text/environment.js';
import { Lines } from '../lib/text/lines.js';
import { withTypesOf } from '../lib/text/typed.js';
import { parseYaml } from '../lib/text/yaml.js';
import { approvalsSchema, consoleSchema } from './approvals.js';
import { isRemote } from './clusterctl-file.js';
import { gatesSchema } from './gates.js';
import { gitSchema } from './git.js';
import { httpUrl, scalars, text } from './schema-parts.js';
import { tablesSchema } from './tables.js';
import { workloadsSchema } from './workloads.js';

const constellationSchema = z.strictObject({
  catalogue: text
    .optional()
    .describe('Path of the catalogue of releases. Needed to change Kubernetes or the services.'),
  versionApi: httpUrl
    .optional()
    .describe(
      'Base URL of the version API. Needed to change the image or fetch measurements. Default: `https://cdn.confidential.cloud`.',
    ),
  publicKey: text
    .optional()
    .describe(
      "The key that measurements are signed with, as PEM text. Default: upstream's release key, or its development key for other refs and streams.",
    ),
});

const kubeconfigSecretSchema = z.strictObject({
  cluster: text
    .optional()
    .describe('The configured management cluster that holds the Secret; by default the one pawl runs in.'),
  namespace: text.describe('Of the Secret.'),
  name: text.describe('Of the Secret.'),
  key: text.optional().describe('By default "value", as Cluster API writes it.'),
  trusted: z
    .boolean()
    .optional()
    .describe(
      "Lets this kubeconfig run programs and read the worker's files. Whoever can write the Secret can then use the worker's rights.",
    ),
});

const clusterSchema = z
  .strictObject({
    labels: scalars.optional().describe('For choosing management clusters in a fleet.'),
    kubeconfig: text.optional().describe("Path of a kubeconfig; by default the worker's own."),
    context: text
      .optional()
      .describe(
        'Default: the current context of `kubeconfig`; with no credentials named at all, the context named like the cluster.',
      ),
    inCluster: z.boolean().optional().describe("Use the worker's service account."),
    kubeconfigSecret: kubeconfigSecretSchema.optional().describe('A Secret that holds the kubeconfig.'),
    clusterctlConfig: text
      .optional()
      .describe('Path or URL of a clusterctl config file. It replaces the top-level one.'),
    variables: scalars
      .optional()
      .describe('Values for manifest variables, kept as written: `1.10` and `012345678901` need no quotes.'),
    secretVariables: z
      .array(text)
      .optional()
      .describe('Names of variables whose values are never shown. Values that render into a Secret are hidden anyway.'),
    environment: z
      .union(
        [
          z.array(text).transform((names): { names?: string[]; prefix?: string } => ({ names })),
          z.strictObject({
            names: z.array(text).optional().describe('Variables that it may read. A plain list stands for this.'),
            prefix: text
              .optional()
              .describe('With `PROD_`, `PROD_REGION` gives both `${REGION}` and `${PROD_REGION}`.'),
          }),
        ],
        'expected a list of names, or the keys names and prefix',
      )
      .optional()
      .describe("The part of the worker's environment that this management cluster may read as variables."),
    taskQueue: text
      .optional()
      .describe(
        'The task queue of another worker that serves this management cluster. It then needs no credentials here.',
      ),
    certManager: z
      .enum(['managed', 'external'])
      .optional()
      .describe('pawl never changes an `external` cert-manager. Default: `managed`.'),
    constellation: constellationSchema.optional().describe('For this cluster alone.'),
    workloads: workloadsSchema.optional().describe('For its workload clusters. Each key replaces the top-level one.'),
    waiveUnknown: waivers.optional().describe('For this cluster alone, besides the top-level ones.'),
    git: gitSchema
      .optional()
      .describe('The repository that Flux or Argo CD applies to it. pawl makes its changes there.'),
  })
  .refine(
    (each) =>
      [each.kubeconfig, each.inCluster, each.kubeconfigSecret].filter(Boolean).length <= 1 &&
      !(each.inCluster && each.context),
    'give only one of kubeconfig (with context), kubeconfigSecret and inCluster',
  );

export const workerConfigSchema = z
  .strictObject({
    version: z.literal(1, 'expected 1, the only version of this file').describe('The version of this format.'),
    clusters: z
      .record(text, clusterSchema)
      .optional()
      .describe(
        'Management clusters and Constellation clusters, by name. Once this key is present, no other name resolves.',
      ),
    clusterctlConfig: text.optional().describe('For every management cluster that names none of its own.'),
    constellation: constellationSchema.optional().describe('Defaults for every Constellation cluster.'),
    workloads: workloadsSchema.optional().describe('Defaults for the workload clusters of every management cluster.'),
    waiveUnknown: waivers
      .optional()
      .describe('Checks, each `NAME` or `NAME:SUBJECT`, whose verdict `unknown` refuses no run. A failure still does.'),
    tables: tablesSchema.optional().describe("Releases that pawl's own tables lack, and corrections to them."),
    gates: gatesSchema.optional().describe('Checks that a request can name, by their names.'),
    console: consoleSchema.optional().describe('The web console.'),
    approvals: approvalsSchema.optional().describe('Who must approve a run. Every rule that applies must be met.'),
    retention: z
      .strictObject({
        runs: z.int().min(1).default(5).describe('Finished runs of each type whose plans and snapshots are kept.'),
        history: z
          .string()
          .regex(DURATION_PATTERN, 'expected a duration such as 365d')
          .optional()
          .describe("How long a run's record is kept from the day of its request. Default: 365d."),
      })
      .prefault({})
      .describe('What pawl keeps in each management cluster.'),
    notifications: z
      .strictObject({
        url: httpUrl.optional().describe('The URL of the webhook.'),
        urlFromEnv: text.optional().describe('Name of the environment variable that holds the URL.'),
        remindEvery: z
          .string()
          .regex(DURATION_PATTERN, 'expected a duration such as 30m or 4h')
          .optional()
          .describe('How often a blocked run is reported again. Default: 1h.'),
      })
      .refine((each) => !each.url !== !each.urlFromEnv, 'give either url or urlFromEnv')
      .optional()
      .describe('A webhook that is told about runs. Give `url` or `urlFromEnv`.'),
    metrics: z
      .strictObject({
        listen: z
          .string()
          .regex(/^(\[[\da-f:]+\]|[\w.-]*):\d{1,5}$/i, 'expected host:port')
          .optional()
          .describe('`host:port`.'),
        reportEvery: z
          .string()
          .regex(DURATION_PATTERN, { error: 'expected a duration such as 30m or 4h', abort: true })
          .refine((text) => durationMs(text) >= 60_000 && durationMs(text) <= 7 * 86_400_000, 'expected 1m to 7d')
          .optional()
          .describe('Also serve the gauges of `pawl report`, and read them anew this often. Default: never.'),
      })
      .optional()
      .describe('Where the worker serves health and metrics.'),
    searchAttributes: z
      .boolean()
      .optional()
      .describe(
        'True: the Keyword search attributes `PawlCluster`, `PawlPhase` and `PawlRun` exist, where the worker may not list them, as on Temporal Cloud. False: runs set none. Default: those that the worker can list.',
      ),
  })
  .refine((config) => !config.approvals?.length || config.console?.publicKeys?.length, {
    error: 'no approval could be verified without console.publicKeys',
    path: ['approvals'],
  })
  .superRefine(({ clusters = {}, approvals = [] }, context) => {
    for (const [index, { labels }] of approvals.entries()) {
      // A mistyped label would leave the clusters open.
      if (
        Object.keys(labels).length > 0 &&
        !Object.values(clusters).some((each) => hasLabels(each.labels ?? {}, labels))
      )
        context.addIssue({ code: 'custom', path: ['approvals', index, 'labels'], message: 'no cluster has them all' });
    }
    for (const name of Object.keys(clusters)) {
      const message = secretChainFault(clusters, name);
      if (message)
        context.addIssue({ code: 'custom', path: ['clusters', name, 'kubeconfigSecret', 'cluster'], message });
    }
  });

export type WorkerConfig = z.output<typeof workerConfigSchema>;
export type ClusterConfig = z.output<typeof clusterSchema>;
export type ConstellationConfig = z.output<typeof constellationSchema>;
export type KubeconfigSecret = z.output<typeof kubeconfigSecretSchema>;

export function defaultWorkerConfig(): WorkerConfig {
  return workerConfigSchema.parse({ version: 1 });
}

/** Reads `path`, else `PAWL_CONFIG`. With neither, a cluster's name is a context of the worker's kubeconfig. */
export async function loadWorkerConfig({ path, env }: { path?: string; env: Environment }): Promise<WorkerConfig> {
  const file = path || env.PAWL_CONFIG;
  if (!file) return defaultWorkerConfig();
  const content = await readTextFile(file, "the worker's configuration");
  // Read as text, so that a variable keeps its `1.10`.
  const written = parseYaml(content, file, { asWritten: true, uniqueKeys: true });
  const typed = withTypesOf(workerConfigSchema, withEmptySections(written ?? {}));
  const lines = new Lines(file, content);
  const config = lines.keep(
    lines.checking(() => parseInput(workerConfigSchema, typed, `the configuration in ${file}`)),
  );
  const expanded = (path: string) => path.replace(/^~(?=\/)/, () => homeOf(env));
  const absolute = (path: string) => (isRemote(path) ? path : resolve(dirname(file), expanded(path)));
  const clusters = Object.values(config.clusters ?? {});
  for (const scope of [config, ...clusters]) {
    scope.clusterctlConfig &&= absolute(scope.clusterctlConfig);
    if (scope.constellation?.catalogue) scope.constellation.catalogue = absolute(scope.constellation.catalogue);
  }
  for (const cluster of clusters) cluster.kubeconfig &&= absolute(cluster.kubeconfig);
  for (const app of clusters.flatMap(({ git }) => git?.githubApp ?? []))
    app.privateKeyFile &&= absolute(app.privateKeyFile);
  for (const { job } of Object.values(config.gates ?? {})) if (job) job.manifest = absolute(job.manifest);
  return config;
}

/** A key with nothing after it is an empty section. An empty `clusters:` must not open the worker's whole kubeconfig. */
function withEmptySections(written: unknown): unknown {
  const clusters = Object.keys(dig(written, 'clusters') ?? {}).map((name) => ['clusters', name]);
  const sections = [['clusters'], ...clusters.flatMap((path) => [path, [...path, 'labels'], [...path, 'variables']])];
  const empty = sections.filter((path) => dig(written, ...path) === null);
  return empty.reduce((result, path) => withValueAt(result, path, {}), written);
}

function secretChainFault(clusters: Record<string, ClusterConfig>, name: string): string | undefined {
  const seen = new Set([name]);
  const holderOf = (each: string) => clusters[each]?.kubeconfigSecret?.cluster;
  for (let holder = holderOf(name); holder; holder = holderOf(holder)) {
    if (!Object.hasOwn(clusters, holder)) return `"${holder}" is not one of the clusters`;
    if (seen.has(holder)) return `the Secrets of ${[...seen].join(', ')} hold each other's kubeconfig`;
    seen.add(holder);
  }
  return undefined;
}
