import { Command } from 'commander';
import { describe, expect, it } from 'vitest';
import { runOptions, workflowIdOf } from '../../src/api/options.js';
import { addRunOptions, runOptionsOf } from '../../src/terminal/flags.js';
import { addTargetOptions, targetInputOf } from '../../src/upgrades/providers/commands/flags.js';
import { upgradeProvidersSchema } from '../../src/upgrades/providers/input.js';

function inputOf(...args: string[]) {
  const command = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  addRunOptions(addTargetOptions(command)).parse(args, { from: 'user' });
  return { ...runOptionsOf(command), ...targetInputOf(command) };
}

describe('provider flags', () => {
  it("take clusterctl's forms: repeats, commas, short flags, a namespace and any case of the name", () => {
    const { providers } = inputOf(
      ...['--core', 'cluster-api:v1.11.0', '-b', 'kubeadm:v1.11.0', '-c', 'Kubeadm:1.11.0'],
      ...['-i', 'aws:v2.9.3,capd-system/docker:v1.11.0-RC.1', '-i', 'aws:v2.9.3', '--ipam=in-cluster:v1.0.0'],
      ...['--runtime-extension', 'test:v1.0.0', '--addon', 'helm:v0.3.0'],
    );
    expect(providers).toEqual({
      'cluster-api': 'v1.11.0',
      'bootstrap-kubeadm': 'v1.11.0',
      'control-plane-kubeadm': '1.11.0',
      'infrastructure-aws': 'v2.9.3',
      'capd-system/infrastructure-docker': 'v1.11.0-RC.1',
      'ipam-in-cluster': 'v1.0.0',
      'runtime-extension-test': 'v1.0.0',
      'addon-helm': 'v0.3.0',
    });
  });

  it.each([
    [['-i', 'aws'], /not NAME:VERSION/],
    [['-i', 'aws:'], /not NAME:VERSION/],
    [['-i', 'a/b/c:v1.0.0'], /not NAME:VERSION/],
    [['-i', 'a_b:v1.0.0'], /not NAME:VERSION/],
    [['-i', 'aws:v1.0.0,aws:v2.0.0'], /named twice/],
    [['--core', 'cluster-api:v1.0.0,other:v1.0.0'], /takes one/],
    [['--contract', 'v1beta2', '-i', 'aws:v1.0.0'], /cannot be combined/],
    [['--dry-run', '--require-approval'], /nothing to approve/],
    [['--window', 'someday 22:00-04:00'], /not a day/],
    [['--window', 'at night'], /HH:MM/],
    [['--blackout', '2027-02-01..2027-01-01'], /ends before/],
    [['--cluster', ''], /empty/],
  ])('refuses %j', (args, message) => {
    expect(() => inputOf(...args)).toThrow(message);
  });
});

it('has a flag for every field of the input that a person gives', () => {
  const input = inputOf(
    ...['--contract=current', '--up-to=patch', '--min-age=7d', '--cert-manager-up-to=none', '--strategy=rolling'],
    ...['--skip-cert-manager', '--cert-manager-version=1.17.1', '--ignore-issuer=a/b,c=d', '--reset-settings', '--yes'],
    ...['--pause-clusters', '--hold=1m', '--require-approval', '--plan-digest=0123456789ab', '--waive=a', '--waive=b'],
    ...['--on-failure=rollback', '--supersede=run-1', '--reason=CVE', '--requested-by=ana', '--step-timeout=1m'],
    ...['--approval-timeout=2h', '--heartbeat-timeout=3s', '--lease-timeout=4s', '--time-zone=Europe/Berlin'],
    ...['--window=Fri-Mon 22:00-4:00', '--window=12:00-13:00', '--blackout=2027-01-01,2027-12-20..2027-12-31'],
    ...['--gate-before=a,b', '--gate-after-control-plane=c', '--gate-after-hop=d'],
  );
  const parsed = upgradeProvidersSchema.parse({ ...input, cluster: 'prod' });
  expect(parsed).toMatchObject({
    policy: { upTo: 'patch', minAge: '7d', certManager: 'none' },
    ignoreIssuers: ['a/b', 'c=d'],
    waive: ['a', 'b'],
    gates: { before: ['a', 'b'], afterControlPlane: ['c'], afterHop: ['d'] },
    timeouts: { step: '1m', approval: '2h', heartbeat: '3s', lease: '4s' },
    window: {
      timeZone: 'Europe/Berlin',
      open: [
        { days: ['fri', 'sat', 'sun', 'mon'], start: '22:00', end: '04:00' },
        { start: '12:00', end: '13:00' },
      ],
      blackouts: ['2027-01-01', { from: '2027-12-20', to: '2027-12-31' }],
    },
  });
  const fields = Object.keys({ ...runOptions, ...upgradeProvidersSchema.shape });
  expect(fields.filter((field) => !(field in parsed)).sort()).toEqual(['adopt', 'planOnly', 'providers', 'signed']);
  expect(inputOf('--dry-run')).toEqual({ planOnly: true, requestedBy: expect.stringMatching(/^.+@.+$/) });
});

describe('a workflow id', () => {
  const input = { cluster: 'prod', providers: { a: 'v1.0.0', b: 'v2.0.0' } };
  const idOf = (more = {}) => workflowIdOf('upgradeProviders', { ...input, ...more });

  it('is the same for the same request, however it is run', () => {
    expect(idOf()).toMatch(/^pawl\/prod\/upgradeProviders\/[0-9a-f]{16}$/);
    const providers = { b: 'v2.0.0', a: 'v1.0.0' };
    expect(
      idOf({ providers, requestedBy: 'ana', requireApproval: true, planOnly: false, timeouts: { step: '1m' } }),
    ).toBe(idOf());
  });

  it('differs where attaching to the open run would do something that was not asked', () => {
    const others = [
      {},
      { providers: { a: 'v1.0.1', b: 'v2.0.0' } },
      { planOnly: true },
      { supersede: 'x' },
      { planDigest: 'abc' },
    ];
    expect(new Set(others.map(idOf)).size).toBe(others.length);
  });
});
