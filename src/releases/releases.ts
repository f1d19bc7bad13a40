import { join } from 'node:path';
import pMemoize from 'p-memoize';
import { type Cause, messageOf, refusal } from '../api/errors.js';
import { type Reason, reason, say } from '../api/reasons.js';
import { Redactor } from '../api/redactor.js';
import type { ClusterctlConfig } from '../config/clusterctl.js';
import type { ClusterSession } from '../config/clusters.js';
import { labelOf } from '../config/provider-types.js';
import { hideValue, variableOf } from '../config/variables.js';
import type { KubeObject } from '../kube/objects.js';
import { unescaped, withoutCredentials } from '../lib/text/url.js';
import { compareVersions, normalizeVersion } from '../lib/versions.js';
import { CERT_MANAGER } from './labels.js';
import { parseMetadata, type ReleaseSeries } from './metadata.js';
import { ProvenanceMismatch, verifyProvenance } from './provenance/provenance.js';
import {
  objectsWith,
  type Rendered,
  type RenderMemo,
  type RenderOptions,
  renderCertManagerFile,
  renderProviderFile,
} from './render/render.js';
import {
  type Component,
  METADATA_FILE,
  type ReleaseFile,
  type Repository,
  SIGNATURE_SUFFIX,
  type SourceContext,
} from './repositories/repository.js';
import { openRepository, readLocalFile } from './repositories/sources.js';

export interface ProviderName {
  type: string;
  name: string;
}

type ReleasesOptions = Partial<Pick<SourceContext, 'signal' | 'progress'>> & { redactor?: Redactor };

/** Where something other than clusterctl's configuration says that a provider comes from. */
export interface Origin {
  /** In place of the configured one. With `storedOnly` it is only shown. */
  url: string | undefined;
  /** Releases that the management cluster stores. They are read before those of the repository. */
  stored: Repository;
  storedOnly: boolean;
  /** In place of the user's. */
  variables: Record<string, string>;
}

type Target = ProviderName | typeof CERT_MANAGER;

const VERSIONS_SHOWN = 12;

/** The releases that one plan can see. Versions are given with or without `v`, and always returned with it. */
export class Releases {
  readonly warnings: Reason[];
  /** These refuse a run even where its plan could do without the file. */
  readonly mismatches: Cause[] = [];
  private readonly redactor: Redactor;
  private readonly context: Omit<SourceContext, 'tokens'>;
  private readonly origins = new Map<string, Origin>();
  private readonly memo: RenderMemo = new Map();

  constructor(
    readonly config: ClusterctlConfig,
    { redactor = new Redactor(), signal, progress = () => {} }: ReleasesOptions = {},
  ) {
    this.warnings = [...config.warnings];
    this.redactor = redactor;
    for (const secret of config.secrets) hideValue(redactor, secret);
    this.context = {
      env: config.env,
      signal,
      progress,
      hide: (secret) => redactor.add(secret),
      once: pMemoize(<T>(_key: string, load: () => Promise<T>) => load()),
    };
  }

  static async of(session: ClusterSession, options: Omit<ReleasesOptions, 'redactor'>): Promise<Releases> {
    return new Releases(await session.clusterctlConfig(options.signal), { ...options, redactor: session.redactor });
  }

  /** Call it before anything of that provider is read. */
  follow({ type, name }: ProviderName, origin: Origin): void {
    this.origins.set(labelOf(type, name), origin);
  }

  /** The configuration that a provider is rendered with. */
  configOf(target: Target): ClusterctlConfig {
    const variables = this.originOf(target)?.variables;
    if (!variables) return this.config;
    return { ...this.config, variable: (name) => variableOf({ env: {}, variables }, name), imageOverride: () => ({}) };
  }

  sourceOf(provider: Target): string {
    return withoutCredentials(this.componentOf(provider).url);
  }

  /** Ascending, with pre-releases. */
  async versions(provider: Target): Promise<string[]> {
    const { label } = this.componentOf(provider);
    const tags = await this.context.once(`tags ${label}`, async () => {
      const stored = (await this.originOf(provider)?.stored.tags()) ?? [];
      const listing = this.repositoryOf(provider).then((repository) => repository.tags());
      // An air-gapped management cluster has its releases loaded beforehand.
      const orStored = (error: unknown) => {
        if (stored.length < 2 || this.context.signal?.aborted) throw error;
        const text = say`Only the releases of ${{ provider: label }} that the management cluster holds are known: ${messageOf(error)}`;
        this.warnings.push(reason('source/unlisted', text));
        return [];
      };
      return [...stored, ...(await listing.catch(orStored))];
    });
    return [...new Set(tags.flatMap((tag) => normalizeVersion(tag) ?? []))].sort(compareVersions);
  }

  /** Undefined, with a warning, where the tag has no release or the release has no metadata. */
  async releaseSeries(provider: ProviderName, version: string): Promise<ReleaseSeries[] | undefined> {
    const file = await this.read(provider, version, METADATA_FILE);
    if (file) return parseMetadata(file);
    const text = say`Skipped ${{ provider: this.componentOf(provider).label }} ${{ version: tagOf(version) }}: ${{ source: this.sourceOf(provider) }} has no ${METADATA_FILE} for it.`;
    if (!this.warnings.some(({ message }) => message === text.message))
      this.warnings.push(reason('source/no-metadata', text));
    return undefined;
  }

  async publishedAt(provider: Target, version: string): Promise<string | undefined> {
    const repository = await this.repositoryOf(provider);
    const time = Date.parse((await inEitherSpelling(version, (tag) => repository.publishedAt(tag))) ?? '');
    return Number.isNaN(time) ? undefined : new Date(time).toISOString();
  }

  async renderProvider(provider: ProviderName, version: string, namespace: string, options: RenderOptions = {}) {
    const file = await this.components(provider, version);
    return renderProviderFile(file, namespace, this.rendering(provider, version, options));
  }

  async renderCertManager(version: string, options: Pick<RenderOptions, 'defaultsOnly'> = {}): Promise<Rendered> {
    const file = await this.components(CERT_MANAGER, version);
    return renderCertManagerFile(file, this.rendering(CERT_MANAGER, version, options));
  }

  /** Only the objects in whose text this stands, with each variable at its default. */
  async objectsWith(text: string, provider: ProviderName, version: string): Promise<KubeObject[]> {
    return objectsWith(text, await this.components(provider, version));
  }

  /** The components file, then the metadata if there is any, as a plan reads them: overrides first. */
  async files(provider: Target, version: string): Promise<{ name: string; content: Buffer }[]> {
    const { componentsFile } = await this.repositoryOf(provider);
    const components = { name: componentsFile, content: (await this.components(provider, version)).content };
    const metadata = provider === CERT_MANAGER ? undefined : await this.read(provider, version, METADATA_FILE);
    return metadata ? [components, { name: METADATA_FILE, content: metadata.content }] : [components];
  }

  private rendering(target: Target, version: string, options: RenderOptions) {
    const { label } = this.componentOf(target);
    const { redactor, memo } = this;
    return { ...options, config: this.configOf(target), redactor, memo, label, version: tagOf(version) };
  }

  private originOf(target: Target): Origin | undefined {
    return target === CERT_MANAGER ? undefined : this.origins.get(labelOf(target.type, target.name));
  }

  private componentOf(target: Target): Component {
    if (target === CERT_MANAGER)
      return { label: target, name: target, type: undefined, url: this.config.certManager.url };
    const { type, name } = target;
    const url = this.originOf(target)?.url ?? this.config.provider(type, name)?.url;
    if (url) return { label: labelOf(type, name), name, type, url };
    const remedy = `Add it under "providers" in ${this.config.source ?? 'a clusterctl config file'}.`;
    throw refusal('provider/no-repository', say`No repository is known for the ${{ type }} "${{ name }}".`, remedy);
  }

  private repositoryOf(target: Target): Promise<Repository> {
    const component = this.componentOf(target);
    const origin = this.originOf(target);
    if (origin?.storedOnly) return Promise.resolve(origin.stored);
    return this.context.once(`repository ${component.label}`, async () => {
      if (URL.canParse(component.url)) this.redactor.add(unescaped(new URL(component.url).password));
      return openRepository(component, { ...this.context, tokens: this.config.tokensFor(component.url) });
    });
  }

  private async read(target: Target, version: string, name: string): Promise<ReleaseFile | undefined> {
    this.context.signal?.throwIfAborted();
    const overrides = join(this.config.overridesFolder, this.componentOf(target).label);
    const stored = this.originOf(target)?.stored;
    const storedName =
      stored && name === (await this.repositoryOf(target)).componentsFile ? stored.componentsFile : name;
    const override = await inEitherSpelling(
      version,
      (tag) => stored?.file(tag, storedName) ?? readLocalFile(overrides, tag, name),
    );
    if (override) return override;
    const repository = await this.repositoryOf(target);
    return inEitherSpelling(version, (tag) => repository.file(tag, name));
  }

  private async verified(target: Target, version: string, file: ReleaseFile): Promise<ReleaseFile> {
    const { label } = this.componentOf(target);
    const policy = this.config.provenance(label);
    if (!policy) return file;
    const { componentsFile } = await this.repositoryOf(target);
    const bundle = () => this.read(target, version, componentsFile + SIGNATURE_SUFFIX);
    return this.context.once(`verified ${label} ${version}`, async () => {
      await verifyProvenance({ ...file, label, version, bundle }, policy).catch((error: unknown) => {
        if (error instanceof ProvenanceMismatch) this.mismatches.push(...error.causes);
        throw error;
      });
      return file;
    });
  }

  private components(target: Target, version: string): Promise<ReleaseFile> {
    const key = `components ${this.componentOf(target).label} ${tagOf(version)}`;
    return this.context.once(key, () => this.readComponents(target, version));
  }

  private async readComponents(target: Target, version: string): Promise<ReleaseFile> {
    const { componentsFile } = await this.repositoryOf(target);
    const file = await this.read(target, version, componentsFile);
    const tag = tagOf(version);
    if (file) return this.verified(target, tag, file);
    const release = say`${{ provider: this.componentOf(target).label }} ${{ version: tag }}`;
    const source = this.sourceOf(target);
    // The list only improves the message, so its failure must not hide the cause.
    const listed = await this.versions(target).catch((): string[] => []);
    const others = nearest(listed, tag);
    const remedy = others
      ? `Versions there: ${others}.`
      : 'No other version could be listed there; check the URL and any token.';
    throw listed.includes(tag)
      ? refusal('version/no-components', say`${release} has no ${{ file: componentsFile }} in ${{ source }}.`, remedy)
      : refusal('version/no-release', say`There is no release ${release} in ${{ source }}.`, remedy);
  }
}

/** Also keeps a version from naming another path or URL. */
function tagOf(version: string): string {
  const tag = normalizeVersion(version);
  if (tag) return tag;
  throw refusal('version/malformed', say`"${{ version }}" is not a version.`, 'Write one like v1.11.2.');
}

async function inEitherSpelling<T>(version: string, find: (tag: string) => Promise<T | undefined>) {
  const tag = tagOf(version);
  return (await find(tag)) ?? find(tag.slice(1));
}

function nearest(versions: string[], wanted: string): string {
  const others = versions.filter((each) => each !== wanted);
  const position = others.filter((each) => compareVersions(each, wanted) < 0).length;
  const start = Math.max(0, Math.min(position - VERSIONS_SHOWN / 2, others.length - VERSIONS_SHOWN));
  const shown = others.slice(start, start + VERSIONS_SHOWN).join(', ');
  return others.length > VERSIONS_SHOWN
    ? `${shown} and ${others.length - VERSIONS_SHOWN} more, up to ${others.at(-1)}`
    : shown;
}
