import type { Command } from 'commander';
import { addClusterOptions } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';
import { withRuns } from '../runs.js';

export function addReportCommand(program: Command): void {
  const command = program
    .command('report')
    .description(
      "show what is behind, and what stands in the way; without --cluster, in all of a worker's management clusters",
    )
    .option(
      '--cluster-selector <labels>',
      "only the management clusters with these labels in the worker's configuration",
    )
    .option('-l, --selector <labels>', 'only the workload clusters whose Cluster has these labels, as with kubectl')
    .option('-n, --namespace <name>', 'only the workload clusters of this namespace (default: all)')
    .option('--inspect', 'also look inside each workload cluster, with its kubeconfig Secret');
  addClusterOptions(command, ['csv', 'prometheus']).action(() => report(command));
}

async function report(command: Command): Promise<void> {
  const flags = command.optsWithGlobals();
  const output = Output.of(command);
  const { EXTEND_TABLES } = await import('../../releases/support.js');
  const { listClustersSchema, reportClusterSchema } = await import('../../api/report.js');
  const { checked } = await import('../../terminal/checked.js');
  const { namespace, selector, inspect, clusterSelector } = flags;
  const request = checked(reportClusterSchema.omit({ cluster: true }), { namespace, selector, inspect });
  const selection = checked(listClustersSchema, { clusterSelector });
  const readAt = new Date();
  const clusters = await withRuns(command, (runs) => runs.reports(selection, request));
  const stale = clusters.find(({ tables }) => tables?.stale)?.tables;
  if (stale) output.note(`pawl's tables of releases are from ${stale.date}, and lack the later ones. ${EXTEND_TABLES}`);
  const gauges = flags.output === 'prometheus' && (await import('../../fleet/report/gauges.js'));
  const text = gauges && (await gauges.gaugesOf(clusters, readAt));
  const { csvLines } = await import('../render/inventory-csv.js');
  const { inventoryLines } = await import('../render/inventory.js');
  output.result({ readAt, clusters }, () =>
    text ? [text.trimEnd()] : flags.output === 'csv' ? csvLines(clusters) : inventoryLines(clusters),
  );
}
