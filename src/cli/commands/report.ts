import type { Command } from 'commander';
import { addClusterOptions } from '../../terminal/flags.js';
import { Output } from '../../terminal/output.js';

export function addReportCommand(program: Command): void {
  const command = program
    .command('report')
    .description('show what is behind, and what stands in the way; without --cluster, in all that a worker knows')
    .option('--cluster-selector <labels>', "only the clusters with these labels in the worker's configuration")
    .option('-l, --selector <labels>', 'only the workload clusters whose Cluster has these labels, as with kubectl')
    .option('-n, --namespace <name>', 'only the workload clusters of this namespace (default: all)')
    .option('--inspect', 'also look inside each workload cluster, with its kubeconfig Secret');
  addClusterOptions(command).action(() => report(command));
  command.options.find(({ long }) => long === '--output')?.choices(['text', 'json', 'csv', 'prometheus']);
}

async function report(command: Command): Promise<void> {
  const flags = command.optsWithGlobals();
  const output = Output.of(command);
  const [{ collectReports }, { isSupportDataStale, SUPPORT_DATE }] = await Promise.all([
    import('../backend/report.js'),
    import('../../releases/support.js'),
  ]);
  const readAt = new Date();
  const clusters = await collectReports(flags);
  if (isSupportDataStale(readAt)) {
    output.note(`pawl's tables of releases are from ${SUPPORT_DATE}, and lack the later ones. Upgrade pawl.`);
  }
  const gauges = flags.output === 'prometheus' && (await import('../../fleet/report/gauges.js'));
  const text = gauges && (await gauges.gaugesOf(clusters, readAt));
  const { csvLines } = await import('../render/inventory-csv.js');
  const { inventoryLines } = await import('../render/inventory.js');
  output.result({ readAt, clusters }, () =>
    text ? [text.trimEnd()] : flags.output === 'csv' ? csvLines(clusters) : inventoryLines(clusters),
  );
}
