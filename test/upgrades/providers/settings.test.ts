import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { deployment } from '../../../lab/samples/parts.js';
import { indexOf } from '../../../src/kube/objects.js';
import { carrySettings } from '../../../src/upgrades/providers/install/settings/carry.js';
import { formatFlags, parseFlags } from '../../../src/upgrades/providers/install/settings/flags.js';
import { GIVEN_MARK } from '../../../src/upgrades/providers/install/settings/three-way.js';
import { placeholderFor, recoverVariables } from '../../../src/upgrades/providers/install/settings/variables.js';

const controller = (container) =>
  deployment(
    { name: 'c', namespace: 'n' },
    { app: 'c' },
    { containers: [{ name: 'manager', image: 'up.example.com/p/c:v1', ...container }] },
  );

function carried({ base, live, target, marked, overridden = false }) {
  const comparison = {
    base: [controller(base)],
    live: indexOf([controller(live)]),
    target: [controller(target)],
    marked: marked ? [controller(marked)] : [],
  };
  const { objects, kept, dropped } = carrySettings({ ...comparison, isOverridden: () => overridden });
  return { ...objects[0].spec.template.spec.containers[0], kept, dropped };
}

describe('flags', () => {
  const args = (base, live, target, marked) =>
    carried({
      base: { args: base },
      live: { args: live },
      target: { args: target },
      marked: marked && { args: marked },
    });

  test.each([
    ['a default that the release changes follows it', ['--v=0'], ['--v=0'], ['--v=2'], ['--v=2']],
    ["the operator's value stays", ['--v=0'], ['--v=5'], ['--v=2'], ['--v=5']],
    ['a flag in two words stays', [], ['--qps', '50'], ['--new'], ['--new', '--qps', '50']],
    ['a flag that was taken out stays out', ['--leader-elect', '--a'], ['--a'], ['--leader-elect', '--a'], ['--a']],
    ['a repeated flag stays whole', [], ['--x=1', '--x=2'], [], ['--x=1', '--x=2']],
    [
      'a gate in a flag of its own joins the others',
      ['--feature-gates=A=false'],
      ['--feature-gates=A=false', '--feature-gates=B=true'],
      ['--feature-gates=A=true'],
      ['--feature-gates=A=true,B=true'],
    ],
    [
      'an image in a flag keeps its registry, not its tag',
      ['--solver-image=up.io/s:v1'],
      ['--solver-image=my.io/s:v1'],
      ['--solver-image=up.io/s:v2'],
      ['--solver-image=my.io/s:v2'],
    ],
  ])('%s', (_, base, live, target, expected) => expect(args(base, live, target).args).toEqual(expected));

  test('a changed flag that the release no longer has is dropped and told', () => {
    expect(args(['--old=1'], ['--old=2'], ['--new'])).toMatchObject({
      args: ['--new'],
      kept: [],
      dropped: ['c: flag --old=2'],
    });
  });

  test('a variable wins for its own gate only', () => {
    const gates = (text) => [`--feature-gates=${text}`];
    const result = args(
      gates('A=false,B=false'),
      gates('A=true,B=true'),
      gates('A=false,B=false'),
      gates(`A=false${GIVEN_MARK},B=false`),
    );
    expect(result.args).toEqual(gates('A=false,B=true'));
  });

  const anyArgs = fc
    .dictionary(fc.constantFrom('--a', '--b', '--c', 'G', 'H'), fc.constantFrom('1', '2'))
    .map((flags) =>
      Object.entries(flags).map(([name, value]) =>
        name.startsWith('-') ? `${name}=${value}` : `--feature-gates=${name}=${value}`,
      ),
    );

  test('untouched ones give the plain release, and a second upgrade to the same release changes nothing', () => {
    const property = fc.property(anyArgs, anyArgs, anyArgs, (base, live, target) => {
      expect(args(base, base, target)).toMatchObject({ args: target, kept: [] });
      const once = args(base, live, target).args;
      expect(parseFlags(args(target, once, target).args)).toEqual(parseFlags(once));
      expect(parseFlags(formatFlags(parseFlags(live)))).toEqual(parseFlags(live));
    });
    fc.assert(property, { seed: 2 });
  });
});

describe('images', () => {
  const image = (live, overridden) =>
    carried({ live: { image: live }, target: { image: 'new.example.com/p/c:v2' }, overridden }).image;

  test("follow the release's registry unless the operator has one, and never keep a tag or digest", () => {
    expect(image('up.example.com/p/c:hotfix')).toBe('new.example.com/p/c:v2');
    expect(image(`my.example.com:5000/c:v1@sha256:${'a'.repeat(64)}`)).toBe('my.example.com:5000/c:v2');
    expect(image('my.example.com/c:v1', true)).toBe('new.example.com/p/c:v2');
  });
});

test("the server's defaults and spellings are not taken for settings", () => {
  const base = {
    resources: { limits: { cpu: '0.5' } },
    env: [{ name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
  };
  const live = {
    resources: { limits: { cpu: '500m' } },
    env: [{ name: 'POD', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } }],
  };
  expect(carried({ base, live, target: { resources: { limits: { cpu: '1' } } } })).toMatchObject({
    resources: { limits: { cpu: '1' } },
    kept: [],
    dropped: [],
  });
});

test('required variables are read back from Secrets and flags', () => {
  const secret = (content) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 's', namespace: 'n' },
    ...content,
  });
  const rendered = [
    secret({ stringData: { 'cloud.yaml': `user: '${placeholderFor(0)}'\npassword: ${placeholderFor(1)}\n` } }),
    controller({ args: [`--region=${placeholderFor(2)}`] }),
  ];
  const live = [
    secret({ data: { 'cloud.yaml': btoa("user: 'ada'\npassword: p$(.*)\n") } }),
    controller({ args: ['--v=1', '--region=north'] }),
  ];
  expect(Object.fromEntries(recoverVariables(['USER', 'PASSWORD', 'REGION', 'LOST'], rendered, indexOf(live)))).toEqual(
    { USER: 'ada', PASSWORD: 'p$(.*)', REGION: 'north' },
  );
});

test('a tuned probe and a moved port are kept, while the rest of the probe follows the release', () => {
  const probe = (path, timeoutSeconds) => ({ httpGet: { path }, timeoutSeconds });
  const port = (containerPort) => [{ name: 'https', containerPort }];
  const result = carried({
    base: { livenessProbe: probe('/healthz', 1), ports: port(10250), imagePullPolicy: 'IfNotPresent' },
    live: {
      livenessProbe: { ...probe('/healthz', 30), periodSeconds: 10 },
      ports: port(10260),
      imagePullPolicy: 'IfNotPresent',
    },
    target: { livenessProbe: probe('/livez', 1), ports: port(10250), imagePullPolicy: 'Always' },
  });
  expect(result).toMatchObject({
    livenessProbe: probe('/livez', 30),
    ports: port(10260),
    imagePullPolicy: 'Always',
    kept: ['c: livenessProbe.timeoutSeconds 30', 'c: ports https'],
  });
});
