import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseInput } from '../../../src/api/parse.js';
import {
  assertSameComponents,
  componentsConfigMap,
  componentsName,
} from '../../../src/upgrades/constellation/cluster/components.js';
import { eraOf, snapshotOf, withMeasurements } from '../../../src/upgrades/constellation/cluster/join-config.js';
import { platformOf } from '../../../src/upgrades/constellation/cluster/platform.js';
import { progressOf, remainingWorkOf, runningWorkOf } from '../../../src/upgrades/constellation/cluster/rollout.js';
import { carried } from '../../../src/upgrades/constellation/helm/user-values.js';
import { mergeValues, secretsOf, valuesRedactor } from '../../../src/upgrades/constellation/helm/values.js';
import { upgradeConstellationSchema } from '../../../src/upgrades/constellation/input.js';
import { checksOf, planPart } from '../../../src/upgrades/constellation/parts.js';
import { parseImagePath, shortPathOf } from '../../../src/upgrades/constellation/sources/image-path.js';
import {
  assertNoPlaceholder,
  parseMeasurements,
  sameMeasurements,
  weakenings,
} from '../../../src/upgrades/constellation/sources/measurements.js';
import { isUpgrade } from '../../../src/upgrades/constellation/versions.js';

const hex = (digit, bytes = 32) => digit.repeat(2 * bytes);
const enforced = (digit) => ({ expected: hex(digit), warnOnly: false });

describe('versions', () => {
  it.each([
    ['v2.6.0', 'v2.6.9', true],
    ['v2.6.0', 'v2.7.3', true],
    ['2.6.0', 'v2.7.0', true],
    ['v1.2', 'v1.3', true],
    ['v2.4.0', 'v2.5.0-pre', true],
    ['v2.5.0-pre', 'v2.5.0', true],
    ['v2.6.0', '2.6.0', false],
  ])('%s to %s is an upgrade: %s', (from, to, expected) => {
    expect(isUpgrade(from, to)).toBe(expected);
  });

  it.each([
    ['v2.5.0', 'v2.4.0', 'downgrade'],
    ['v2.6.0-pre.0.20230125085856-aaaaaaaaaaaa', 'v2.6.0-pre', 'downgrade'],
    ['v2.6.0', 'v2.8.0', 'more than one minor'],
    ['v1', 'v2', 'major'],
    ['v2.6.0', 'latest', 'malformed'],
    ['v2.6.0', 'vv2.7.0', 'malformed'],
    ['', 'v2.7.0', 'malformed'],
  ])('refuses %s to %s: %s', (from, to, reason) => {
    expect(() => isUpgrade(from, to)).toThrow(reason);
  });
});

it("a refused part's check has the part's name, its cause's code and facts, and the way to go on without it", async () => {
  const upgrade = (name, from, to) => planPart({ name, from, to }, async () => isUpgrade(from, to) || undefined);
  const parts = await Promise.all([upgrade('image', 'v2.7.0', 'v2.6.0'), upgrade('kubernetes', 'v1.26.1', 'v1.26.2')]);
  expect(
    checksOf(
      parts.map(({ part }) => part),
      false,
    ),
  ).toMatchObject([
    {
      name: 'image',
      level: 'fail',
      code: 'image/downgrade',
      facts: { from: 'v2.7.0', to: 'v2.6.0' },
      remedy: 'Ask for v2.7.0 or later. Or apply only the other parts: --allow-partial.',
      advice: [expect.any(String), { action: 'option', key: 'allowPartial', value: true }, '.'],
    },
    { name: 'kubernetes', level: 'pass', code: 'kubernetes/ok' },
  ]);
});

describe('image paths', () => {
  it.each(['v2.7.0', 'stream/debug/v2.7.0', 'ref/main/stream/nightly/v2.8.0-pre.0.2023'])('reads %s', (text) => {
    expect(shortPathOf(parseImagePath(text))).toBe(text);
  });

  it.each([
    '2.7.0',
    'v2.7',
    'v2.7.0+build',
    'stream/nightly/v2.7.0',
    'ref/main/stream/stable/v2.7.0',
    'ref/refs-heads-main/stream/debug/v2.7.0',
    'ref/../stream/debug/v2.7.0',
    'v2.7.0?x=1',
    'a/b',
  ])('refuses %s', (text) => {
    expect(() => parseImagePath(text)).toThrow('malformed');
  });
});

describe('measurements', () => {
  it('reads every form of the early era to the same value', () => {
    const forms = { 4: hex('A'), '08': { expected: Buffer.from(hex('b'), 'hex').toString('base64') } };
    expect(parseMeasurements(forms, 'early', 'They')).toEqual({ 4: enforced('a'), 8: enforced('b') });
    expect(() => parseMeasurements(forms, 'later', 'They')).toThrow('register 8 is not 32 or 48 bytes in hex');
  });

  it.each([
    [{}, 'later', 'there are none'],
    [[hex('a')], 'early', 'not a map'],
    [{ x: hex('a') }, 'early', 'not a register index'],
    [{ 4294967296: hex('a') }, 'early', 'not a register index'],
    [{ 4: hex('a'), '04': hex('b') }, 'early', 'twice'],
    [{ 4: hex('a', 48) }, 'early', 'not 32 bytes'],
    [{ 4: hex('a', 48), 5: hex('a') }, 'later', 'lengths differ'],
    [{ 4: { expected: hex('a'), warnOnly: 'no' } }, 'early', 'not true or false'],
  ])('refuses %j in the %s era', (value, era, reason) => {
    expect(() => parseMeasurements(value, era, 'They')).toThrow(reason);
  });

  it('refuses the placeholder', () => {
    expect(() => assertNoPlaceholder({ 9: { expected: '1234'.repeat(16), warnOnly: false } })).toThrow('register 9');
  });

  it('does not take an absent register for one of zeros', () => {
    expect(sameMeasurements({ 1: enforced('0') }, { 2: enforced('0') })).toBe(false);
  });

  it('passes the guard exactly when every enforced register stays enforced', () => {
    const entry = fc.record({ expected: fc.constantFrom(hex('a'), hex('b')), warnOnly: fc.boolean() });
    const set = fc.dictionary(fc.constantFrom('1', '4', '9'), entry);
    const enforcedIn = (each) => Object.keys(each).filter((index) => !each[index].warnOnly);
    fc.assert(
      fc.property(set, set, (live, wanted) => {
        const lost = enforcedIn(live).filter((index) => !enforcedIn(wanted).includes(index));
        expect(weakenings(live, wanted)).toHaveLength(lost.length);
      }),
      { seed: 5 },
    );
  });

  it('tells the era by the live key, and keeps the other attestation settings', () => {
    const text = JSON.stringify({ measurements: { 4: hex('a') }, teeVersion: 0 });
    const both = { data: { measurements: '{}', attestationConfig: text } };
    expect(eraOf(both, 'v2.7.0')).toBe('later');
    expect(eraOf({ data: { measurements: '{}' } }, 'v2.8.0')).toBe('early');
    expect(snapshotOf(both, 'later').measurements).toEqual({ 4: enforced('a') });
    const next = JSON.parse(withMeasurements(text, 'later', { 4: enforced('b') }));
    expect(next).toEqual({ measurements: { 4: enforced('b') }, teeVersion: 0 });
  });
});

describe('the components ConfigMap', () => {
  const listOf = (hashes) => hashes.map((each) => ({ hash: each && `sha256:${each}` }));

  it('has the name that upstream gives it', () => {
    const early = listOf([
      'f3a841324845ca6bf0d4091b4fc7f97e18a623172158b72fc3fdcdb9d42d2d37',
      'cda5e2143bf19f6b548110ffba0fe3565e03e8743fadd625fee3d62fc4134eed',
      'e6dd2ee432a093492936ff8505f084b5ed41662f50231f1c11ae08ee8582a3f5',
      '277d880dc6d79994fd333e49d42943b7c9183b1c4ffdbf9da59f806acec7fd82',
      'fcf86d21fb1a49b012bce7845cf00081d2dd7a59f424b28621799deceb5227b3',
    ]);
    const later = listOf([
      'c2485ddb3ffc176578ae30ae58137f0b88e50f7c7f2af7d53a569276b2949a33',
      'd16a1ffb3938f5a19d5c8f45d363bd091ef89c0bc4d44ad16b933eede32fdcbb',
      'df6e130928403af8b4f49f1197e26f2873a147cd0e23aa6597a26c982c652ae0',
      'fe054355e0ae8dc35d868a3d3bc408ccdff0969c20bf7a231ae9b71484e41be3',
      '038454e0d79748aab41668f44ca6e4ac8affd1895a94f592b9739a0ae2a5f06a',
      ...Array(4).fill(undefined),
    ]);
    expect([componentsName(early), componentsName(later)]).toEqual([
      'k8s-components-sha256-34c236ab3b928558379ae47db59f50221c5efc1168b7ae3dbbb4fbc04c0b502c',
      'k8s-components-sha256-7b73c7675df78e5753b6e0fc86a9982127fd16141837599d5ce16df6bfe6a2a0',
    ]);
  });

  it('is spelt as the list in use is, and compared whatever the spelling', () => {
    const list = [{ url: 'https://x.example/kubeadm', hash: 'sha256:1', installPath: '/bin/kubeadm' }];
    const old = componentsConfigMap('v1.26.2', list);
    const current = componentsConfigMap('v1.26.2', list, { data: { components: '[{"install_path":"/"}]' } });
    expect(JSON.parse(old.data.components)).toEqual([
      { URL: list[0].url, Hash: 'sha256:1', InstallPath: '/bin/kubeadm', Extract: false },
    ]);
    expect(JSON.parse(current.data.components)).toEqual([
      { url: list[0].url, hash: 'sha256:1', install_path: '/bin/kubeadm' },
    ]);
    assertSameComponents(old, current);
    const moved = componentsConfigMap('v1.26.2', [{ ...list[0], url: 'https://y.example/kubeadm' }]);
    expect(() => assertSameComponents(old, moved)).toThrow('other URLs');
    expect(() => assertSameComponents(old, componentsConfigMap('v1.26.3', list))).toThrow('the version v1.26.2');
  });
});

describe('the rollout', () => {
  const node = (name, more = {}) => ({ name, image: 'new', components: 'c2', kubelet: 'v1.26.2', ...more });
  const rollout = ({ status = {}, nodes = [node('a')], apiServer = 'v1.26.2' } = {}) => ({
    nodeVersion: {
      spec: { image: 'NEW', kubernetesComponentsReference: 'c2', kubernetesClusterVersion: 'v1.26.2' },
      status: { conditions: [{ type: 'Outdated', status: 'False' }], ...status },
    },
    nodes,
    apiServer,
  });

  it('is finished where everything agrees', () => {
    expect(remainingWorkOf(rollout())).toBeUndefined();
  });

  it.each([
    [{ nodes: [node('a', { image: 'old' })] }, 'a to be replaced', true],
    [{ nodes: [node('a', { components: 'c1' })] }, 'a to be replaced', true],
    [{ status: { activeclusterversionupgrade: true } }, 'kubeadm', true],
    [{ status: { conditions: [{ type: 'Outdated', status: 'True' }] } }, 'the operator to finish', true],
    [{ status: { conditions: [] } }, 'report a status', false],
    [{ status: { invalid: [{ name: 'b' }] } }, 'b, which the operator cannot find', false],
    [{ status: { awaitingAnnotation: [{ name: 'b' }] } }, 'annotate', false],
    [{ nodes: [node('a', { components: '' })] }, 'a to be annotated', false],
    [{ nodes: [] }, 'any node', false],
    [{ nodes: [node('a', { kubelet: 'v1.25.7' })] }, 'kubelet of a', false],
    [{ apiServer: 'v1.25.7' }, 'the API server to be v1.26.2', false],
  ])('is not finished with %j', (change, reason, busy) => {
    expect(remainingWorkOf(rollout(change)).message).toContain(reason);
    expect(runningWorkOf(rollout(change)) !== undefined).toBe(busy);
  });

  it('counts a node as replaced once the old one is gone', () => {
    const nodes = [node('a'), node('heir'), node('b', { image: 'old' }), node('c', { image: 'old' })];
    expect(progressOf(rollout({ nodes }), 3)).toMatchObject({ done: 1, total: 3 });
  });
});

describe('the platform', () => {
  const aws = [{ providerId: 'aws:///us-east-2a/i-1', region: '' }];

  it('is read from the cluster', () => {
    const values = { 'join-service': { attestationVariant: 'aws-nitro-tpm' } };
    expect(platformOf({}, aws, values)).toEqual({ cloud: 'aws', region: 'us-east-2', variant: 'aws-nitro-tpm' });
  });

  it("refuses another cluster's configuration", () => {
    expect(() => platformOf({ provider: 'gcp' }, aws)).toThrow("provider gcp, but the cluster's is aws");
    expect(() => platformOf({ region: 'eu-west-1' }, aws)).toThrow('region eu-west-1');
  });
});

describe("Helm's values", () => {
  it('merges maps and replaces lists', () => {
    const merged = mergeValues({ a: { kept: 1, list: [1, 2] }, b: 1 }, { a: { list: [3] }, b: null });
    expect(merged).toEqual({ a: { kept: 1, list: [3] }, b: null });
  });

  /** Each revision is its chart's version and its values. */
  function carriedOver(revisions, values, isWhole = true) {
    const past = revisions.map(([version, config]) => ({ version, config, byPawl: false }));
    const result = carried({ values, replacesValues: true }, past, isWhole);
    return Object.fromEntries(Object.entries(result).filter(([, each]) => each.length !== 0));
  }
  const at = (version, ...all) => all.map((config) => [version, config]);

  it.each([
    ["upstream's own", [...at(1, { a: 1, b: 1 }), ...at(2, { a: 2, b: 1 })], { values: { a: 3 }, retired: ['b'] }],
    ['an added one', at(1, { a: 1 }, { a: 1, b: { c: null } }), { values: { a: 3, b: { c: null } }, kept: ['b.c'] }],
    ['one that was changed twice', at(1, { a: 3 }, { a: 4 }, { a: 5 }), { values: { a: 5 }, kept: ['a'] }],
    ['one that was changed back', at(1, { a: 1 }, { a: 2 }, { a: 1 }), { values: { a: 3 } }],
    ['one that upstream changes too', at(1, { a: 1 }, { a: 2 }), { values: { a: 3 }, contested: ['a'] }],
    ['one that upstream has taken up', at(1, { a: 1 }, { a: 3 }), { values: { a: 3 } }],
    ['one in a map that is gone', at(1, {}, { a: { b: 1 } }), { values: { a: 3 }, contested: ['a.b'] }],
    [
      'an earlier one of upstream',
      [...at(1, { a: 1 }), ...at(2, { a: 3 }, { a: 1 })],
      { values: { a: 1 }, kept: ['a'] },
    ],
    [
      'one that a rollback brought back',
      [...at(1, {}, { b: 1 }), ...at(2, {}), ...at(1, { b: 1 })],
      { values: { a: 3, b: 1 }, kept: ['b'] },
    ],
  ])('that are built afresh: %s', (_, revisions, expected) => {
    expect(carriedOver(revisions, { a: 3 })).toEqual(expected);
  });

  it("are not taken for upstream's where the revision that set them is gone", () => {
    const revisions = [...at(1, { a: 1, b: 1, c: 1 }), ...at(2, { a: 2, b: 1, c: 1 })];
    expect(carriedOver(revisions, { a: 3, c: 1 }, false)).toEqual({ values: { a: 3, c: 1 }, untraced: ['b'] });
  });

  it('knows secrets by their key or their Secret, and hides from complaints all that is not public', () => {
    const values = { masterSecret: 'by-its-key', plain: 'in-a-secret', region: 'europe-west3', other: 'unknown-use' };
    const objects = [
      { kind: 'Secret', data: { key: btoa('in-a-secret') } },
      { kind: 'ConfigMap', data: { region: 'europe-west3' } },
    ];
    expect(secretsOf(values, objects)).toEqual(['in-a-secret', 'by-its-key']);
    expect(valuesRedactor(values, objects).text(Object.values(values).join(' '))).toBe(
      '[redacted] [redacted] europe-west3 [redacted]',
    );
  });
});

it.each([
  [{}, 'at least one of'],
  [{ image: 'v2.7.0', catalogue: '/etc/passwd' }, 'unknown key "catalogue"'],
  [{ measurements: {}, fetchMeasurements: true }, 'not both'],
  [{ image: 'v2.7.0', consent: ['certmanager'] }, 'Did you mean "cert-manager"'],
])('refuses the input %j', (input, reason) => {
  expect(() => parseInput(upgradeConstellationSchema, { cluster: 'prod', ...input }, 'the input')).toThrow(reason);
});
