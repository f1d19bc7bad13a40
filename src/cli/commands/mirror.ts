import type { Command } from 'commander';
import { refusal } from '../../api/errors.js';
import { addOutputOption } from '../../terminal/flags.js';
import { Output, table } from '../../terminal/output.js';
import { addReleaseOptions, certManagerVersionOption, targetInputOf } from '../../upgrades/providers/commands/flags.js';
import type { Mirror } from '../../upgrades/providers/mirror/write.js';

export function addMirrorCommand(program: Command): void {
  const command = addReleaseOptions(
    program
      .command('mirror')
      .argument('<dir>', 'the folder to write')
      .description('save all that an upgrade needs, for use with no network'),
  )
    .addOption(certManagerVersionOption())
    .optionsGroup('Options:')
    .option('--inventory <file>', "a management cluster's exported Provider records and Deployments, to read instead")
    .option('--kubeconfig <file>', "the management cluster's (default: KUBECONFIG, else ~/.kube/config)")
    .option('--kubeconfig-context <name>', "the management cluster's (default: the current context)")
    .option('--config <file>', "clusterctl's configuration file, or its URL");
  addOutputOption(command).action((dir: string) => mirror(command, dir));
}

async function mirror(command: Command, dir: string): Promise<void> {
  const { inventory, kubeconfig, kubeconfigContext: context, config } = command.optsWithGlobals();
  if (inventory && (kubeconfig || context))
    throw refusal(
      'usage/inventory-and-kubeconfig',
      '--inventory is read in place of a kubeconfig.',
      'Give one of the two.',
    );
  const { checked } = await import('../../terminal/checked.js');
  const { planUpgradeSchema } = await import('../../upgrades/providers/input.js');
  const { makeMirror } = await import('../../upgrades/providers/mirror/mirror.js');
  const target = targetInputOf(command);
  const request = checked(planUpgradeSchema, {
    cluster: 'mirror',
    ...(!target.providers && { contract: 'latest' }),
    ...target,
  });
  const output = Output.of(command);
  const result = await makeMirror({ dir, inventory, kubeconfig, context, config, request, progress: output.note });
  output.result(result, () => linesOf(result));
}

function linesOf({ dir, config, releases, images, warnings }: Mirror): string[] {
  return [
    ...table([['RELEASE', 'VERSION'], ...releases.map(({ name, version }) => [name, version])]),
    '',
    ...warnings.map((warning) => `Warning: ${warning}`),
    `Copy the ${images.length} images in ${dir}/images.txt to a registry that the management cluster can reach.`,
    `Then, with ${dir}/bin on PATH: pawl upgrade plan --config ${config}`,
  ];
}
