import parseDuration from 'parse-duration';
import { refusal } from '../api/errors.js';
import { type Reason, reason, say } from '../api/reasons.js';
import { didYouMean } from '../api/suggest.js';
import { dig, isJsonObject, type JsonObject } from '../kube/objects.js';
import type { Environment } from '../lib/text/environment.js';
import { Template } from '../lib/text/substitute.js';
import { booleanOf } from '../lib/text/yaml.js';
import { normalizeVersion } from '../lib/versions.js';
import { CORRECT_FILE, type ConfigFile } from './clusterctl-file.js';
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

export const MOST_WARNINGS = 20;

const SECTIONS = ['providers', 'images', 'cert-manager', 'provenance'];
const CERT_MANAGER_URL = 'https://github.com/cert-manager/cert-manager/releases/latest/cert-manager.yaml';
const CERT_MANAGER_TIMEOUT_MS = 600_000;
const DNS_SUBDOMAIN = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
/** Go's durations, which have no days. */
const GO_DURATION = /^((\d+\.?\d*|\.\d+)(ms|us|µs|ns|h|m|s))+$/;

/** Reads the structured parts of clusterctl's file. What clusterctl silently ignores becomes a warning. */
export class ConfigSections {
  readonly warnings: Reason[] = [];

  constructor(
    private readonly file: ConfigFile,
    private readonly env: Environment,
  ) {
    for (const [key, value] of Object.entries(file.values)) {
      if (typeof value !== 'object' || SECTIONS.includes(key)) continue;
      const hint = key === 'variables' ? 'Variables are top-level keys.' : didYouMean(key, SECTIONS);
      if (hint) this.warn('source/config-unknown-section', `"${key}"`, `is ignored. ${hint}`, key);
    }
  }

  providers(): ProviderSource[] {
    const list = this.file.values.providers ?? [];
    if (!Array.isArray(list)) throw this.refusal('config/not-a-list', 'providers', 'is not a list');
    return list.map((entry, index) => {
      const field = `providers[${index}]`;
      const { name = '', type, url = '' } = this.fields(entry, field, ['name', 'type', 'url']);
      if (name.length > 253 || !DNS_SUBDOMAIN.test(name)) {
        throw this.refusal('config/provider-name', field, 'needs a name of lower-case letters, digits, "-" and "."');
      }
      if (!isProviderType(type)) {
        const types = PROVIDER_TYPES.map((each) => each.type).join(', ');
        throw this.refusal('config/provider-type', field, `(${name}) needs one of the types ${types}`);
      }
      if ((name === CORE_PROVIDER_NAME) !== (type === 'CoreProvider')) {
        const fault = `(${name}) breaks the rule that the CoreProvider, and no other, is named cluster-api`;
        throw this.refusal('config/core-name', field, fault);
      }
      const expanded = this.expand(url, `${field}.url`);
      if (!expanded) throw this.refusal('config/provider-url', field, `(${name}) has no url`);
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
    const fields = this.fields(this.file.values['cert-manager'], 'cert-manager', keys);
    const { url, version, timeout = '10m', externallyprovisioned } = fields;
    if (version && !normalizeVersion(version))
      throw this.refusal('config/not-a-version', 'cert-manager.version', 'is not a version like v1.19.1');
    const external = booleanOf(externallyprovisioned ?? false);
    if (external === undefined)
      throw this.refusal('config/not-a-boolean', 'cert-manager.externallyProvisioned', 'is neither true nor false');
    const timeoutMs = GO_DURATION.test(timeout) && parseDuration(timeout);
    if (!timeoutMs)
      this.warn('source/config-not-a-duration', 'cert-manager.timeout', 'is not a duration like 15m, so 10m is used.');
    return {
      url: this.expand(url ?? '', 'cert-manager.url') || CERT_MANAGER_URL,
      version: version && normalizeVersion(version),
      timeoutMs: timeoutMs || CERT_MANAGER_TIMEOUT_MS,
      externallyProvisioned: external,
    };
  }

  /** Fills in names from the process environment, and from nothing else. */
  expand(text: string, field: string): string {
    const lookUp = (name: string) => {
      const value = dig(this.env, name);
      return typeof value === 'string' ? value : undefined;
    };
    const render = () => new Template(text, `${field} in ${this.file.source}`).render(lookUp);
    return this.file.lines.checking(render, () => field);
  }

  private fields(value: unknown, field: string, known: string[]): Record<string, string> {
    const fields: Record<string, string> = {};
    for (const [key, each] of Object.entries(this.mapping(value, field))) {
      if (!known.includes(key))
        this.warn(
          'source/config-unknown-key',
          `${field}.${key}`,
          `is ignored; the keys there are ${known.join(', ')}.`,
        );
      else if (typeof each === 'object') throw this.refusal('config/not-text', `${field}.${key}`, 'is not text');
      else if (each) fields[key] = String(each);
    }
    return fields;
  }

  private mapping(value: unknown, field: string): JsonObject {
    if (value !== undefined && !isJsonObject(value))
      throw this.refusal('config/not-a-mapping', field, 'does not hold keys and values');
    return value ?? {};
  }

  private warn(code: string, field: string, fault: string, where = field): void {
    const text = say`In ${{ source: this.file.source }}, ${{ field }} ${fault}`;
    this.warnings.push(reason(code, this.warnings.length < MOST_WARNINGS ? this.file.lines.at(where, text) : text));
  }

  private refusal(code: string, field: string, fault: string) {
    const { source, lines } = this.file;
    return refusal(code, lines.at(field, say`In ${{ source }}, ${{ field }} ${fault}.`), CORRECT_FILE);
  }
}
