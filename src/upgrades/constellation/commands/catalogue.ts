import type { Command } from 'commander';
import { addOutputOption, commaList } from '../../../terminal/flags.js';
import { Output, table } from '../../../terminal/output.js';
import type { MadeCatalogue } from '../catalogue/make.js';

export function addCatalogueCommand(group: Command): void {
  const command = group
    .command('catalogue')
    .description("add one of upstream's releases to a catalogue")
    .argument('<source>', "a checkout of upstream's tag, or its .tar.gz")
    .requiredOption('--out <dir>', "the catalogue's folder")
    .option('--images <references>', "from v2.8 on: Constellation's own four images, each with its digest", commaList)
    .option('--release <tag>', 'the tag, where the source does not say it');
  addOutputOption(command).action(async (source: string) => {
    const { makeCatalogue } = await import('../catalogue/make.js');
    const { out, images, release } = command.opts();
    const made = await makeCatalogue({ source, out, images, release });
    Output.of(command).result(made, () => linesOf(made));
  });
}

function linesOf({ catalogue, release, kubernetes, clouds, charts, releases }: MadeCatalogue): string[] {
  return [
    ...table([['CHART', 'VERSION'], ...charts.map(({ name, version }) => [name, version])]),
    '',
    `Added ${release}, for Kubernetes ${kubernetes.join(', ')} on ${clouds.join(', ')}.`,
    `${catalogue} has ${releases.join(', ')}.`,
  ];
}
