import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { didYouMean } from '../../src/api/suggest.js';
import { createProgram } from '../../src/cli/program.js';
import { parseFleet } from '../../src/fleet/input.js';
import { typedFlags } from '../../src/terminal/flags.js';

test('"Did you mean" never offers what was typed', () => {
  expect(didYouMean('hold', ['hold'])).toBeUndefined();
  const fleet = (upgrade) => () => parseFleet({ waves: [['a']], upgrade }, 'the file');
  // Each of these is a key of another type of upgrade.
  expect(fleet({ type: 'upgradeProviders', contract: 'latest', image: 'a' })).toThrow(/The keys are: type, .*contract/);
  expect(fleet({ type: 'ensureCertManager', versoin: 'v1.2.3' })).not.toThrow(/Did you mean/);
  expect(fleet({ type: 'upgradeWorkloadCluster', versoin: 'v1.32.0' })).toThrow('Did you mean "version"?');
});

test('the command that a plan advises has the cluster and the policy of that plan, as a shell reads them', () => {
  const program = createProgram();
  const [upgrade] = program.commands;
  const [plan] = upgrade.commands;
  const typed = ['--up-to', 'patch', '--skip-cert-manager', '--waive', 'pods,contract', '--cluster', "it's $prod"];
  plan.action(() => {});
  program.parse(['--config', 'https://token@example.com/c', 'upgrade', 'plan', '--diff', ...typed], { from: 'user' });
  const words = execFileSync('sh', { input: `printf '%s\\n' ${typedFlags(plan, ['diff']).join(' ')}` });
  expect(String(words).trimEnd().split('\n')).toEqual([...typed, '--config', 'URL']);
});
