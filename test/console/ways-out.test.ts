import { expect, test } from 'vitest';
import { textOf } from '../../src/api/remedies.js';
import { nextOf } from '../../src/api/run.js';
import { nextActionsOf } from '../../src/workflows/fleet/advice.js';
import { nextActions } from '../../src/workflows/run/state.js';
import { destinationOf } from '../../web/src/parts/commands.js';
import { waysOutOf } from '../../web/src/runs/ways-out.js';

test.each([
  ['pawl status a/b', '/runs/a%2Fb'],
  ['pawl fleet status f-1', '/runs/f-1'],
  ['pawl fleet skip f-1 CLUSTER', '/runs/f-1#clusters'],
  ['pawl list', '/history?search=prod'],
  ['pawl upgrade plan', '/clusters/prod'],
  ['pawl cert-manager ensure --cert-manager-version VERSION', '/plan?management=prod&type=ensureCertManager'],
  [
    'pawl cert-manager ensure --cert-manager-version v1.2.3',
    '/plan?management=prod&type=ensureCertManager&certManagerVersion=v1.2.3',
  ],
  ['pawl cluster upgrade', '/clusters'],
  [
    'pawl cluster upgrade web -n shop --cluster eu --kubernetes-version v1.34',
    '/plan?workload=eu%2Fshop%2Fweb&version=v1.34',
  ],
  ['pawl resume r-1 --embedded', undefined],
  ['kubectl delete machine status', undefined],
])('the command "%s" leads to %s', (line, href) => {
  expect(destinationOf(line.split(' '), 'prod')?.href).toBe(href);
});

test("each control that a run takes is among its ways out once, and none leads to the run's own page", () => {
  const view = { run: 'r-1', phase: 'blocked', blocked: {} };
  const commandsOf = (next, controls, more = {}, skipsBeside = false) =>
    waysOutOf(
      { status: { ...view, ...nextOf(next) }, offers: controls.map((control) => ({ control })), ...more },
      skipsBeside,
    ).flatMap((way) => /pawl ((fleet )?\w+)/.exec(textOf(way))?.[1] ?? []);
  expect(commandsOf(nextActions(view), ['resume', 'abort', 'rollback'])).toEqual(['resume', 'rollback', 'abort']);
  expect(commandsOf(nextActions(view), [], { terminated: true })).toEqual([]);
  const ofFleet = nextActionsOf(view, [{ state: 'blocked' }]);
  expect(commandsOf(ofFleet, ['resume', 'abort'])).toEqual(['fleet skip', 'resume', 'abort']);
  expect(commandsOf(ofFleet, ['resume', 'abort'], {}, true)).toEqual(['resume', 'abort']);
});
