import type { Command } from 'commander';
import { startRun } from '../actions.js';
import { addRunOptions } from '../options.js';
import { addCertManagerOptions, certManagerInputOf } from '../provider-flags.js';

export function register(program: Command): void {
  const ensure = program
    .command('cert-manager')
    .description('look after cert-manager alone')
    .command('ensure')
    .description('install, upgrade or repair cert-manager, and prove that it works');
  addRunOptions(addCertManagerOptions(ensure)).action(async () => {
    const schema = (await import('../../upgrades/providers/input.js')).ensureCertManagerSchema;
    await startRun(ensure, { type: 'ensureCertManager', input: certManagerInputOf(ensure), schema });
  });
}
