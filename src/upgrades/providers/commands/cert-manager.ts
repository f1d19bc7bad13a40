import type { Command } from 'commander';
import { addRunOptions } from '../../../terminal/flags.js';
import type { Cli } from '../../kind.js';
import { addCertManagerOptions, certManagerInputOf } from './flags.js';

export function addCertManagerCommand(program: Command, cli: Cli): void {
  const ensure = program
    .command('cert-manager')
    .description('look after cert-manager alone')
    .command('ensure')
    .description('install, upgrade or repair cert-manager, and prove that it works');
  addRunOptions(addCertManagerOptions(ensure)).action(() =>
    cli.run(ensure, { type: 'ensureCertManager', input: certManagerInputOf(ensure) }),
  );
}
