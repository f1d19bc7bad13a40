import type { Command } from 'commander';
import type { Plan } from '../../api/run.js';
import { addRunOptions } from '../../terminal/flags.js';
import { planLines as sharedLines } from '../../terminal/plan.js';
import type { Cli } from '../kind.js';

export const runTypes = ['setBanner'];
export const load = () => import('./operations.js');

export function addCommands(program: Command, cli: Cli): void {
  const command = program.command('banner').description("set the cluster's banner").argument('<text>');
  addRunOptions(command).action((text) => cli.run(command, { type: 'setBanner', input: { text } }));
}

export function planLines(plan: Plan): string[] {
  return sharedLines(plan, ['Everyone will see it.']);
}
