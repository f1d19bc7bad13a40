import { Command, InvalidArgumentError, Option } from 'commander';
import bundleOnce from '../support/bundle.js';
import { Campaign, type Tally } from './campaign.js';
import { describeCase, FAULTS } from './faults.js';
import { Lanes } from './lanes.js';
import { loadScenarios } from './scenario.js';

function atLeast(least: number) {
  return (text: string) => {
    if (!/^\d{1,6}$/.test(text) || Number(text) < least) throw new InvalidArgumentError(`Give a number from ${least}.`);
    return Number(text);
  };
}

function shardOf(text: string): number[] {
  const [shard, shards] = /^(\d{1,6})\/(\d{1,6})$/.exec(text)?.slice(1).map(Number) ?? [];
  if (!(shard >= 1 && shard <= shards)) throw new InvalidArgumentError('Give a shard such as 2/8.');
  return [shard, shards];
}

const scenarios = await loadScenarios();
const options = new Command('npm run chaos --')
  .description('Disturbs runs at every write, and compares each end state with that of an undisturbed run.')
  .addOption(new Option('--scenario <name...>', 'only these scenarios').choices(scenarios.map(({ name }) => name)))
  .addOption(new Option('--fault <name...>', 'only these faults').choices(FAULTS))
  .option('--write <text>', 'only writes whose name has this text')
  .option('--shard <i/n>', 'only this share of the cases', shardOf, [1, 1])
  .option('--lanes <n>', 'how many labs run at once', atLeast(1), 4)
  .option('--spacing <n>', 'how many writes apart the faults of one run are', atLeast(1), 5)
  .option('--alone', 'give each case a run of its own')
  .option('--places <n>', 'at how many writes each outage is tried', atLeast(1), 3)
  .option('--seed <n>', 'picks those writes, and which failure each write meets', atLeast(0), 1)
  .option('--list', 'print the writes of the undisturbed run, and stop')
  .parse()
  .opts();

const began = Date.now();
const seconds = () => Math.round((Date.now() - began) / 1000);
const removeBundle = await bundleOnce();
const lanes = new Lanes(options.lanes);
const campaigns = scenarios
  .filter(({ name }) => options.scenario?.includes(name) ?? true)
  .map((scenario) => {
    const log = (line: string) => console.error(`${String(seconds()).padStart(5)} s  ${scenario.name}: ${line}`);
    const spacing = options.alone ? Number.POSITIVE_INFINITY : options.spacing;
    return new Campaign(scenario, lanes, { ...options, faults: options.fault ?? FAULTS, spacing, log });
  });
await Promise.all(campaigns.map((campaign) => campaign.run()));
await lanes.stop();
await removeBundle();

if (options.list) {
  for (const { scenario, writes } of campaigns)
    console.log(writes.map((each) => `${scenario.name}: ${each}`).join('\n'));
} else {
  printFigures();
}
for (const { scenario, failures, missed } of campaigns) {
  for (const each of missed) console.log(`NOT HIT ${scenario.name}: ${describeCase(each)}`);
  for (const { cases, problems } of failures) {
    console.log(`FAILED ${scenario.name}: ${cases.map(describeCase).join('; ') || 'with no fault'}`);
    for (const problem of problems.slice(0, 10)) console.log(`    ${problem}`);
  }
}
const triedNothing = !options.list && campaigns.every(({ cases }) => cases.length === 0);
if (triedNothing) console.log('No case was tried.');
process.exit(triedNothing || campaigns.some(({ failures, missed }) => failures.length + missed.length > 0) ? 1 : 0);

function printFigures(): void {
  const faults = options.fault ?? FAULTS;
  const cell = ({ passed, planned }: Tally) => `${passed}/${planned}`;
  const rows = [
    ['Scenario', 'Writes', ...faults, 'Runs', 'Failed runs', 'Not hit'],
    ...campaigns.map((each) => [
      each.scenario.name,
      each.writes.length,
      ...faults.map((fault) => cell(each.tally(fault))),
      each.runs,
      each.failures.length,
      each.missed.length,
    ]),
  ];
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => String(row[column]).length)));
  const line = (row) => `| ${row.map((text, column) => String(text).padEnd(widths[column])).join(' | ')} |`;
  console.log([rows[0], widths.map((width) => '-'.repeat(width)), ...rows.slice(1)].map(line).join('\n'));
  console.log(`\nCases passed/planned. ${seconds()} s, ${options.lanes} lanes, seed ${options.seed}.`);
}
