import type { Command } from 'commander';
import type { Cli } from '../kind.js';
import { addCertManagerCommand } from './commands/cert-manager.js';
import { addUpgradeCommand } from './commands/upgrade.js';

export { providersPlanLines as planLines } from './render.js';

export const runTypes = ['upgradeProviders', 'ensureCertManager', 'rollbackUpgrade'];
export const load = () => import('./operations.js');

export function addCommands(program: Command, cli: Cli): void {
  addUpgradeCommand(program, cli);
  addCertManagerCommand(program, cli);
}
