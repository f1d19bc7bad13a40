import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { findSearchAttributes } from '../../src/service/temporal/search-attributes.js';

const ALL = ['PawlCluster', 'PawlPhase', 'PawlRun'];
const refuse = (code) => Promise.reject(Object.assign(new Error('no'), { code }));

const serverWith = (names, mayList) => ({
  withDeadline: (_deadline, ask) => ask(),
  operatorService: {
    listSearchAttributes: async () =>
      mayList ? { customAttributes: Object.fromEntries(names.map((name) => [name, 2])) } : refuse(7),
  },
  workflowService: {
    countWorkflowExecutions: async ({ query }) => (names.some((name) => query.startsWith(name)) ? {} : refuse(3)),
  },
});

test.each([
  ['are listed', serverWith(ALL, true), undefined, ALL, undefined],
  ['are turned off', serverWith(ALL, true), false, [], undefined],
  [
    'cannot be listed',
    serverWith(ALL, false),
    undefined,
    [],
    /PawlCluster, PawlPhase, PawlRun.*searchAttributes: true/,
  ],
  ['are declared', serverWith(ALL, false), true, ALL, undefined],
  ['are declared, but one is unknown', serverWith(ALL.slice(1), false), true, ALL.slice(1), /PawlCluster\. .*Add it/],
  ['are declared, but not listed', serverWith([], true), true, [], /Add it/],
])('search attributes that %s', async (_, server, declared, searchAttributes, why) => {
  const whyEmpty = why && expect.stringMatching(why);
  expect(await findSearchAttributes(server, 'default', declared)).toEqual({ searchAttributes, whyEmpty });
});

test('the namespace of docker-compose.yml lacks none', async () => {
  const compose = readFileSync(new URL('../../docker-compose.yml', import.meta.url), 'utf8');
  const names = [...compose.matchAll(/--name (\w+) --type Keyword/g)].map(([, name]) => name);
  expect(await findSearchAttributes(serverWith(names, true), 'default', undefined)).toEqual({ searchAttributes: ALL });
});
