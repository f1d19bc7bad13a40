/** What the `provenance` section of clusterctl's file requires of each component's manifests. */

import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { refusal } from '../api/errors.js';
import { parseInput } from '../api/parse.js';
import { say } from '../api/reasons.js';
import { didYouMean } from '../api/suggest.js';
import { below } from '../lib/text/lines.js';
import { normalizeVersion } from '../lib/versions.js';
import { type ConfigFile, isRemote } from './clusterctl-file.js';
import { text } from './schema-parts.js';

const digest = z
  .string()
  .regex(/^(sha256:)?[\da-f]{64}$/i, 'expected a SHA-256 of 64 hexadecimal digits')
  .transform((each) => each.toLowerCase().slice(-64));

/** The file's keys are in lower case by now. */
const sigstoreSchema = z
  .strictObject({
    key: text.optional(),
    trustedroot: text.optional(),
    identity: text.optional(),
    issuer: text.optional(),
  })
  .refine(
    ({ key, trustedroot, identity, issuer }) => (key ? !identity && !issuer : trustedroot && identity && issuer),
    'give key, or trustedRoot with identity and issuer',
  );

const policySchema = z
  .strictObject({
    sha256: z.record(z.string().refine(normalizeVersion, 'expected a version like v1.11.2'), digest).optional(),
    sigstore: sigstoreSchema.optional(),
  })
  .refine(({ sha256, sigstore }) => sha256 ?? sigstore, 'give sha256, sigstore or both');

export type ProvenancePolicy = z.output<typeof policySchema>;
export type SigstorePolicy = z.output<typeof sigstoreSchema>;

/** For every component that has no entry of its own. */
export const ALL_COMPONENTS = 'all';

/** By label. Unlike in the other sections every fault is a refusal: one that was ignored would check nothing. */
export function readProvenance(
  file: ConfigFile,
  labels: string[],
  expand: (path: string) => string,
): Map<string, ProvenancePolicy> {
  const what = `the section provenance of ${file.source}`;
  const parse = () => parseInput(z.record(text, policySchema), file.values.provenance ?? {}, what);
  const section = file.lines.checking(parse, below('provenance'));
  const pathOf = (path: string | undefined) =>
    path && resolve(isRemote(file.source) ? '.' : dirname(file.source), expand(path));
  const entries = Object.entries(section).map(([label, { sha256, sigstore }]): [string, ProvenancePolicy] => {
    if (label !== ALL_COMPONENTS && !labels.includes(label)) {
      const remedy = didYouMean(label, labels) ?? 'Use a label such as infrastructure-aws, cert-manager or all.';
      const fault = say`In ${{ source: file.source }}, provenance names "${{ label }}", which is not a known provider.`;
      throw refusal('config/unknown-provider', file.lines.at(['provenance', label], fault), remedy);
    }
    const digests = sha256 && Object.entries(sha256).map(([version, each]) => [normalizeVersion(version), each]);
    const policy = sigstore && { ...sigstore, key: pathOf(sigstore.key), trustedroot: pathOf(sigstore.trustedroot) };
    return [label, { sha256: digests && Object.fromEntries(digests), sigstore: policy }];
  });
  return new Map(entries);
}
