import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { durationMs, formatDuration } from '../../../src/api/duration.js';
import { parseInput } from '../../../src/api/parse.js';
import { Redactor } from '../../../src/api/redactor.js';
import { retained } from '../../../src/run/lock/retention.js';
import { makePlan, requestDigest } from '../../../src/run/plan/planning.js';
import { nextCondition, readinessOf } from '../../../src/run/record/ready-condition.js';
import { upgradeProvidersSchema } from '../../../src/upgrades/providers/input.js';

const parse = (input) => parseInput(upgradeProvidersSchema, input, 'the input');

describe('an input', () => {
  test.each([
    [{ timeouts: { verfiy: '1m' } }, /unknown key "timeouts.verfiy"\. Did you mean "verify"\?/],
    [{ require_approval: true }, /Did you mean "requireApproval"\?/],
    [{ kubeconfig: '/etc/admin.conf' }, /unknown key "kubeconfig"\. The keys are: /],
    [{ onFailure: 'rolback' }, /at "onFailure".*Did you mean "rollback"\?/],
    [{ hold: 10 }, /at "hold"/],
    [{ cluster: undefined }, /lacks "cluster"/],
    [{ providers: { 'cluster-api': 'v1.11.0' } }, /not both/],
    [{ contract: undefined, providers: { '../core': 'v1.11.0' } }, /expected a name such as/],
    [{ contract: undefined, providers: { 'cluster-api': 1.11 } }, /at "providers.cluster-api"/],
    [{ window: { blackouts: [{ from: '2027-01-02', to: '2026-12-24' }] } }, /"to" is before "from"/],
  ])('with %j is refused', (change, message) =>
    expect(() => parse({ cluster: 'a', contract: 'v1beta2', ...change })).toThrow(message),
  );

  test('that is missing altogether is refused', () => expect(() => parse(undefined)).toThrow(/expected object/));

  test('is the same request under any name, spelling or option', () => {
    const digest = (input) => requestDigest('upgradeProviders', parse({ cluster: 'a', ...input }));
    const plain = digest({ providers: { 'cluster-api': 'v1.11.0' } });
    expect(
      digest({ cluster: 'b', providers: { 'cluster-api': '1.11.0' }, requestedBy: 'ada', timeouts: { step: '1h' } }),
    ).toBe(plain);
    expect(digest({ providers: { 'cluster-api': 'v1.11.1' } })).not.toBe(plain);
  });
});

test('durations', () => {
  expect(['0', '250ms', '1.5s', '1h30m', '7d'].map(durationMs)).toEqual([0, 250, 1500, 5_400_000, 604_800_000]);
  expect([250, 90_000, 86_400_000].map(formatDuration)).toEqual(['250ms', '1m30s', '24h']);
});

describe('redaction', () => {
  test('finds a secret plain, quoted, and at any offset inside base64', () => {
    const property = fc.property(fc.string({ minLength: 16 }), fc.string({ maxLength: 5 }), (secret, prefix) => {
      fc.pre(secret.trim().length >= 16);
      const redactor = new Redactor();
      redactor.add(secret);
      expect(redactor.text(`a ${secret} b`)).not.toContain(secret);
      expect(redactor.text(JSON.stringify(secret))).toContain('[redacted]');
      expect(redactor.text(btoa(`${prefix}${secret}tail`))).toContain('[redacted]');
    });
    fc.assert(property, { seed: 5 });
  });

  test('leaves alone the fields that a run acts on', () => {
    const redactor = new Redactor();
    redactor.add('waiting');
    expect(redactor.deep({ state: 'waiting', on: ['still waiting'] })).toEqual({
      state: 'waiting',
      on: ['still [redacted]'],
    });
    const echoed = { input: { cluster: 'mgmt-waiting' }, lockRef: { cluster: 'mgmt-waiting' } };
    expect(redactor.deep(echoed)).toEqual(echoed);
  });

  test.each([
    ['cert-manager', { plan: { details: { parts: [{ name: 'cert-manager' }] } } }],
    ['cilium', { undo: { release: 'cilium' } }],
    ['rolling', { details: { strategy: 'rolling' } }],
    ['rollback', { view: { mode: 'rollback' }, controls: ['rollback'] }],
    ['install', { view: { step: { id: 'hop-1/install' } } }],
    ['v1.10.1', { upgrade: { version: 'v1.10.1' }, resolved: [{ name: 'core', version: 'v1.10.1' }] }],
  ])('of a secret that spells %s changes no step, but hides it elsewhere', (secret, answer) => {
    const redactor = new Redactor();
    redactor.add(secret);
    const hidden = { name: '[redacted]', id: '[redacted]' };
    expect(redactor.deep({ ...answer, name: secret, id: secret })).toEqual({ ...answer, ...hidden });
  });

  test('forgets tokens that were rotated long ago, and keeps a secret that is in use', () => {
    const redactor = new Redactor();
    for (let count = 0; count < 20_000; count++) {
      if (count % 1000 === 0) redactor.add('in-use');
      redactor.add(`token-${count}-x`);
    }
    expect(redactor.text('token-0-x in-use token-19999-x')).toBe('token-0-x [redacted] [redacted]');
  });

  test('comes before a long message is cut', async () => {
    const redactor = new Redactor();
    redactor.add('a-credential-across-the-cut');
    const checks = [{ name: 'dry-run', level: 'fail', message: `${'x'.repeat(990)}a-credential-across-the-cut` }];
    const operation = { waivable: [], plan: async () => ({ checks, pinned: {} }) };
    const kube = { get: async () => ({ metadata: { uid: 'key' } }) };
    const { plan } = await makePlan(operation, { kube, session: { redactor, settings: { waiveUnknown: [] } } }, {});
    expect(plan.checks[0].message.slice(990)).toBe('[redacted]');
  });
});

test("the Ready condition's transition time moves only with its status", () => {
  const step = { title: 'Verify' };
  const views = [
    {},
    { step },
    { step, waiting: { on: 'x', failing: true } },
    { step, blocked: { cause: 'x' } },
    { step, outcome: 'done' },
  ];
  let condition;
  const seen = views.map((view, second) => {
    condition = nextCondition(condition, readinessOf(view), 1, new Date(second * 1000));
    return [
      condition.status,
      condition.reason,
      condition.lastTransitionTime.slice(-3),
      readinessOf(view).event?.reason,
    ];
  });
  expect(seen).toEqual([
    ['Unknown', 'Initializing', '00Z', undefined],
    ['False', 'Pending', '01Z', undefined],
    ['False', 'Pending', '01Z', 'RetryableError'],
    ['False', 'Failed', '01Z', 'PermanentError'],
    ['True', 'Checked', '04Z', 'Checked'],
  ]);
});

test('retention keeps the newest of each type, the past day, and the run that a rollback needs', () => {
  const run = (name, type, outcome, days) => ({
    run: name,
    type,
    outcome,
    finishedAt: new Date(-days * 86_400_000).toISOString(),
  });
  const finished = [
    run('a', 'p', 'aborted', 0.1),
    run('b', 'p', 'aborted', 0.2),
    run('c', 'p', 'aborted', 2),
    run('d', 'w', 'aborted', 3),
    run('e', 'p', 'done', 4),
    run('f', 'p', 'done', 5),
  ];
  expect(retained(finished, 1, 0).map((each) => each.run)).toEqual(['a', 'b', 'd', 'e']);
});
