import type { Command } from 'commander';
import { commaList, given } from '../../../terminal/flags.js';

export function addCarryingOutOptions(command: Command): Command {
  return command
    .option('--allow-partial', 'apply the other parts where one is refused')
    .option('--consent <names>', 'consent to a destructive chart, or to measurements without an image', commaList)
    .option('-y, --yes', 'give every consent; it waives no check')
    .option('--backup-exclude <crds>', 'CRDs whose objects the backup leaves out', commaList)
    .option('--helm-timeout <duration>', 'how long Helm waits for one release (default: 5m)')
    .option('--node-timeout <duration>', 'how long to wait while no node is replaced (default: 1h)');
}

export function carryingOutOf(command: Command) {
  const { allowPartial, waitForIdle, consent, yes, backupExclude, helmTimeout, nodeTimeout } = command.opts();
  return given({ allowPartial, waitForIdle, consent, yes, backupExclude, helmTimeout, nodeTimeout });
}
