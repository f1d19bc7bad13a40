import { didYouMean } from '../api/suggest.js';
import { dig, isJsonObject, type JsonObject } from '../kube/objects.js';
import type { Environment } from '../lib/text/environment.js';
import { Template } from '../lib/text/substitute.js';
import { booleanOf } from '../lib/text/yaml.js';
import { normalizeVersion } from '../lib/versions.js';
import { type ConfigFile, configRefusal } from './clusterctl-file.js';
import { CORE_PROVIDER_NAME, isProviderType, PROVIDER_TYPES, type ProviderSource } from './provider-types.js';

export interface ImageOverride {
  repository?: string;
  name?: string;
  tag?: string;
}

export interface CertManagerConfig {
  url: string;
  /** Only where the file sets one. */
  version: string | undefined;
  timeoutMs: number;
  externallyProvisioned: boolean;
}

const SECTIONS = ['providers', 'images', 'cert-manager', 'provenance'];
const CERT_MANAGER_URL = 'https://github.com/cert-manager/cert-manager/releases/latest/cert-manager.yaml';
const CERT_MANAGER_TIMEOUT_MS = 600_000;
const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };

/** Reads the structured parts of clusterctl's file. What clusterctl passes over in silence becomes a warning. */
export class Sections {
  readonly warnings: string[] = [];

  constructor(
    private readonly file: ConfigFile,
    private readonly env: Environment,
  ) {
    for (const [key, value] of Object.entries(file.values)) {
      if (typeof value !== 'object' || SECTIONS.includes(key)) continue;
      const hint = key === 'variables' ? 'Variables are top-level keys.' : didYouMean(key, SECTIONS);
      if (hint) this.warnings.push(`In ${file.source}, "${key}" is ignored. ${hint}`);
    }
  }

  providers(): ProviderSource[] {
    const list = this.file.values.providers ?? [];
    if (!Array.isArray(list)) throw this.refusal('providers', 'is not a list');
    return list.map((entry, index) => {
      const place = `providers[${index}]`;
      const { name = '', type, url = '' } = this.fields(entry, place, ['name', 'type', 'url']);
      if (name.length > 253 || !DNS_SUBDOMAIN.test(name)) {
        throw this.refusal(place, 'needs a name of lower-case letters, digits, "-" and "."');
      }
      if (!isProviderType(type)) {
        throw this.refusal(
          place,
          `(${name}) needs one of the types ${PROVIDER_TYPES.map((each) => each.type).join(', ')}`,
        );
      }
      if ((name === CORE_PROVIDER_NAME) !== (type === 'CoreProvider')) {
        throw this.refusal(
          place,
          `(${name}) breaks the rule that the CoreProvider, and no other, is named cluster-api`,
        );
      }
      const expanded = this.expand(url, `${place}.url`);
      if (!expanded) throw this.refusal(place, `(${name}) has no url`);
      return { name, type, url: expanded };
    });
  }

  images(): Map<string, ImageOverride> {
    const entries = Object.entries(this.mapping(this.file.values.images, 'images'));
    return new Map(
      entries.map(([key, each]) => [key, this.fields(each, `images.${key}`, ['repository', 'name', 'tag'])]),
    );
  }

  certManager(): CertManagerConfig {
    const keys = ['url', 'version', 'timeout', 'externallyprovisioned'];
    const { url, version, timeout, externallyprovisioned } = this.fields(
      this.file.values['cert-manager'],
      'cert-manager',
      keys,
    );
    if (version && !normalizeVersion(version))
      throw this.refusal('cert-manager.version', 'is not a version like v1.19.1');
    const external = booleanOf(externallyprovisioned ?? false);
    if (external === undefined) throw this.refusal('cert-manager.externallyProvisioned', 'is neither true nor false');
    const timeoutMs = timeout === undefined ? CERT_MANAGER_TIMEOUT_MS : goDurationMs(timeout);
    if (!timeoutMs) this.warn('cert-manager.timeout', 'is not a duration like 15m, so 10m is used');
    return {
      url: this.expand(url ?? '', 'cert-manager.url') || CERT_MANAGER_URL,
      version: version && normalizeVersion(version),
      timeoutMs: timeoutMs || CERT_MANAGER_TIMEOUT_MS,
      externallyProvisioned: external,
    };
  }

  /** Fills in names from the process environment, and from nothing else. */
  expand(text: string, place: string): string {
    return new Template(text, `${place} in ${this.file.source}`).render((name) => {
      const value = dig(this.env, name);
      return typeof value === 'string' ? value : undefined;
    });
  }

  private fields(value: unknown, place: string, known: string[]): Record<string, string> {
    const fields: Record<string, string> = {};
    for (const [key, each] of Object.entries(this.mapping(value, place))) {
      if (!known.includes(key)) this.warn(`${place}.${key}`, `is ignored; the keys there are ${known.join(', ')}`);
      else if (typeof each === 'object') throw this.refusal(`${place}.${key}`, 'is not text');
      else if (each) fields[key] = String(each);
    }
    return fields;
  }

  private mapping(value: unknown, place: string): JsonObject {
    if (value !== undefined && !isJsonObject(value)) throw this.refusal(place, 'does not hold keys and values');
    return value ?? {};
  }

  private warn(place: string, fault: string): void {
    this.warnings.push(`In ${this.file.source}, ${place} ${fault}.`);
  }

  private refusal(place: string, fault: string) {
    return configRefusal(`In ${this.file.source}, ${place} ${fault}.`);
  }
}

function goDurationMs(text: string): number | undefined {
  const parts = [...text.matchAll(/(\d+\.?\d*|\.\d+)(ms|us|µs|ns|h|m|s)/gy)];
  if (parts.map(([whole]) => whole).join('') !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}
