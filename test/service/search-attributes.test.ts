import { expect, test } from 'vitest';
import { findSearchAttributes } from '../../src/service/temporal/search-attributes.js';

const BOTH = ['PawlCluster', 'PawlPhase'];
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
  ['are listed', serverWith(BOTH, true), undefined, BOTH, undefined],
  ['are turned off', serverWith(BOTH, true), false, [], undefined],
  ['cannot be listed', serverWith(BOTH, false), undefined, [], /PawlCluster and PawlPhase.*searchAttributes: true/],
  ['are declared', serverWith(BOTH, false), true, BOTH, undefined],
  ['are declared, but one is unknown', serverWith(['PawlPhase'], false), true, ['PawlPhase'], /PawlCluster\. .*Add it/],
  ['are declared, but not listed', serverWith([], true), true, [], /Add it/],
])('search attributes that %s', async (_, server, declared, searchAttributes, why) => {
  const whyEmpty = why && expect.stringMatching(why);
  expect(await findSearchAttributes(server, 'default', declared)).toEqual({ searchAttributes, whyEmpty });
});
