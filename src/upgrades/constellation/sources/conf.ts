import { type Cause, cause, Refusal } from '../../../api/errors.js';
import { say, type Text } from '../../../api/reasons.js';
import { didYouMean } from '../../../api/suggest.js';
import { dig, isJsonObject, type JsonObject } from '../../../kube/objects.js';
import { Lines, schemaPathOf, type Where } from '../../../lib/text/lines.js';
import { booleanOf, parseYaml } from '../../../lib/text/yaml.js';
import { CLOUDS, type Cloud, type UpgradeConstellationInput } from '../input.js';
import { withBooleans } from './version-api.js';

const VARIANTS: Record<string, string> = {
  awsSEVSNP: 'aws-sev-snp',
  awsNitroTPM: 'aws-nitro-tpm',
  azureSEVSNP: 'azure-sev-snp',
  azureTDX: 'azure-tdx',
  azureTrustedLaunch: 'azure-trustedlaunch',
  gcpSEVES: 'gcp-sev-es',
  gcpSEVSNP: 'gcp-sev-snp',
  qemuVTPM: 'qemu-vtpm',
  qemuTDX: 'qemu-tdx',
};
const READ_KEYS = ['image', 'kubernetesVersion', 'microserviceVersion', 'attestation', 'attestationVariant'];

export interface Conf {
  /** Only what an upgrade needs. The file's credentials and paths stay behind. */
  request: Partial<UpgradeConstellationInput>;
  /** The cluster's name, without its id. */
  name: string | undefined;
  warnings: string[];
}

/** Reads upstream's configuration, v2 to v4. */
export function parseConf(text: string, source: string): Conf {
  const lines = new Lines(source, text);
  const fault = (code: string, text: Text, remedy: string, where: Where) =>
    cause(code, lines.at(where, say`${{ path: source }} ${text}`), remedy);
  // As written, or the Kubernetes version 1.30 would be 1.3, and a measurement of digits a number.
  const conf = parseYaml(text, source, { asWritten: true, uniqueKeys: true });
  if (!isJsonObject(conf) || !['v2', 'v3', 'v4'].includes(String(conf.version))) {
    const found = dig(conf, 'version');
    const what = typeof found === 'string' ? say`has the version ${{ version: found }}.` : 'has no version.';
    throw new Refusal(
      fault('conf/version', what, 'pawl reads the versions v2, v3 and v4.', found === undefined ? [] : 'version'),
    );
  }

  const causes: Cause[] = [];
  const onlyKey = (section: string, known: readonly string[]) => {
    const keys = Object.keys(isJsonObject(conf[section]) ? conf[section] : {}).filter((key) => dig(conf, section, key));
    if (keys.length === 1 && known.includes(keys[0] ?? '')) return keys[0];
    const message = say`has ${{ keys: keys.join(' and ') || 'nothing' }} under "${{ section }}".`;
    causes.push(fault('conf/not-one-key', message, `Give exactly one of: ${known.join(', ')}.`, section));
    return undefined;
  };
  const textAt = (...path: string[]) => {
    const value = dig(conf, ...path) ?? '';
    if (typeof value !== 'string')
      causes.push(fault('conf/not-text', say`has no plain text at "${{ key: path.join('.') }}".`, 'Correct it.', path));
    return (typeof value === 'string' && value) || undefined;
  };
  const flagAt = (...path: string[]) => {
    const value = textAt(...path);
    if (value && booleanOf(value) === undefined)
      causes.push(
        fault(
          'conf/not-boolean',
          say`has "${{ value }}" at "${{ key: path.join('.') }}".`,
          'Write true or false.',
          path,
        ),
      );
    return booleanOf(value);
  };
  // Other keys are upstream's business, but a slip in one of these would silently leave a part out.
  for (const key of Object.keys(conf).filter((each) => ![...READ_KEYS, 'version', 'name', 'tags'].includes(each))) {
    const hint = didYouMean(key, READ_KEYS);
    if (hint) causes.push(fault('conf/unknown-key', say`has an unknown key "${{ key }}".`, hint, [key]));
  }

  const provider = (onlyKey('provider', CLOUDS) ?? '') as Cloud;
  const attestation = conf.version === 'v2' ? undefined : (onlyKey('attestation', Object.keys(VARIANTS)) ?? '');
  const settings = dig(conf, ...(attestation === undefined ? ['provider', provider] : ['attestation', attestation]));
  const confidential = provider === 'azure' ? flagAt('provider', provider, 'confidentialVM') : undefined;
  const azureVariant = confidential === undefined ? undefined : confidential ? 'azure-sev-snp' : 'azure-trustedlaunch';
  const measurements = withBooleans(dig(settings, 'measurements'));
  const request: JsonObject = {
    image: textAt('image'),
    kubernetesVersion: textAt('kubernetesVersion'),
    microserviceVersion: textAt('microserviceVersion'),
    measurements: isJsonObject(measurements) && Object.keys(measurements).length === 0 ? undefined : measurements,
    provider,
    region: provider === 'aws' ? textAt('provider', provider, 'region') : undefined,
    attestationVariant:
      attestation === undefined ? (textAt('attestationVariant') ?? azureVariant) : VARIANTS[attestation],
    useMarketplaceImage: flagAt('provider', provider, 'useMarketplaceImage') || undefined,
  };
  const name = textAt('name');
  if (causes.length > 0) throw new Refusal(causes);

  const others = attestation === undefined ? [] : Object.keys(settings ?? {}).filter((key) => key !== 'measurements');
  const warnings: string[] = [];
  if (conf.upgrade) warnings.push(`${source}: "upgrade" is deprecated, and is not used.`);
  if (others.length > 0) {
    warnings.push(`${source}: pawl leaves these attestation settings as the cluster has them: ${others.join(', ')}.`);
  }
  const given = Object.fromEntries(Object.entries(request).filter(([, value]) => value != null));
  return { request: lines.keep(given), name, warnings };
}

/** A refusal of the `input` that was made from a configuration, with the lines of the values that came from there. */
export function withConfLines(error: unknown, { request }: Conf, input: JsonObject): unknown {
  return Lines.of(request).explain(error, (cause) => {
    const path = String(schemaPathOf(cause) ?? '');
    const [key = ''] = path.split('.');
    if (dig(request, key) === undefined || dig(request, key) !== input[key]) return undefined;
    if (key === 'region') return 'provider.aws.region';
    if (key !== 'measurements') return path;
    return `${Lines.of(request).find('attestation') ? 'attestation' : 'provider'}.*.${path}`;
  });
}
