import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.js';
import { commandsBelow, commandsInMessage, faultOf, looseFlagsIn, messages } from './commands.js';

const MESSAGES = messages();

/** A kind's remedies reach whoever typed one of these, so their flags must be that command's. */
const READERS = {
  'src/upgrades/providers/mirror/': ['mirror'],
  'src/upgrades/providers/commands/': ['upgrade apply'],
  'src/upgrades/providers/': ['upgrade apply'],
  'src/upgrades/workload/commands/': ['cluster upgrade', 'cluster check', 'cluster guard'],
  'src/upgrades/workload/': ['cluster upgrade'],
  'src/upgrades/constellation/plan/rollback': ['rollback'],
  'src/upgrades/constellation/': ['constellation upgrade', 'constellation catalogue'],
  'src/fleet/route/words': ['route'],
  'src/fleet/': ['fleet plan', 'fleet upgrade'],
  'src/workflows/fleet': ['fleet plan', 'fleet upgrade'],
};

const pathOf = (command) => (command.parent ? `${pathOf(command.parent)} ${command.name()}`.trim() : '');
const COMMANDS = commandsBelow(createProgram());

function flagsFor(file) {
  const readers = Object.entries(READERS).find(([folder]) => file.startsWith(folder))?.[1];
  const commands = COMMANDS.filter((command) => readers?.includes(pathOf(command)) ?? true);
  return ['--help', ...commands.flatMap(({ options }) => options.map(({ long }) => long))];
}

test('every command that a message names is one that the command line takes', () => {
  const named = MESSAGES.flatMap(({ file, text }) => commandsInMessage(text).map((line) => ({ file, line })));
  expect(named.length).toBeGreaterThan(50);
  expect(named.map((each) => ({ ...each, fault: faultOf(each.line) })).filter(({ fault }) => fault)).toEqual([]);
});

test('every flag that a message names is one of the command that shows it', () => {
  expect(COMMANDS.map(pathOf)).toEqual(expect.arrayContaining(Object.values(READERS).flat()));
  const named = MESSAGES.flatMap(({ file, text }) => looseFlagsIn(text).map((flag) => ({ file, flag, text })));
  expect(named.length).toBeGreaterThan(50);
  expect(named.filter(({ file, flag }) => !flagsFor(file).includes(flag))).toEqual([]);
});

/** Only the command line shows their texts, or they are about the start of a worker or a console. */
const NOT_ON_A_PAGE = [
  /^src\/(cli|terminal|config)\/|\/commands\/|\/mirror\/|\/catalogue\/|render\.ts$/,
  /^src\/service\/(endpoints|schedule\/request|runs\/(find|known|read|target))\.ts$/,
  /^src\/(console\/(server|routes\/requests)|kube\/kubeconfig\/kubeconfig|api\/route)\.ts$/,
];

test('a message that a page can show names a flag only as an option, which is a field there, or says where it is given', () => {
  const shown = MESSAGES.filter(({ file }) => !NOT_ON_A_PAGE.some((pattern) => pattern.test(file)));
  const prose = (text) => text.replace(/^Ask again with --.*|on the command line: --\S+|--help/g, '');
  expect(shown.filter(({ text }) => looseFlagsIn(prose(text)).length > 0)).toEqual([]);
});

test('no message advises a rollback without saying of which run', () => {
  const lines = MESSAGES.flatMap(({ file, text }) => commandsInMessage(text).map((line) => ({ file, line })));
  expect(lines.filter(({ line }) => /^pawl rollback(?! [A-Z])/.test(line))).toEqual([]);
});

test.each([
  ['To go on: pawl fleet plan -f a.yaml --waive gitops', /unknown option '--waive'/],
  ['Then use `pawl cluster repair web`.', /unknown command 'repair'/],
  ['Go on: pawl resume RUN now, if you like.', /too many arguments/],
])('the test finds the fault in "%s"', (message, fault) => {
  expect(commandsInMessage(message).map(faultOf)).toEqual([expect.stringMatching(fault)]);
});
