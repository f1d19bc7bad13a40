import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { PROVIDER_TYPES } from '../../config/provider-types.js';
import { dig } from '../../kube/objects.js';
import { bodyOf, type HttpResponse, jsonOf, pagesOf, request, SourceError } from '../../lib/net/http.js';
import { basicAuthorization, loginOf, urlWith, withoutCredentials } from '../../lib/text/url.js';
import { normalizeVersion } from '../../lib/versions.js';
import {
  type Component,
  cachedDownload,
  METADATA_FILE,
  type ReleaseFile,
  type Repository,
  SIGNATURE_SUFFIX,
  type SourceContext,
  verifyDigest,
} from './repository.js';

interface Manifest {
  annotations?: Record<string, string>;
  layers?: { digest: string; annotations?: Record<string, string> }[];
}

const MANIFEST_TYPES =
  'application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json';
const CREATED = 'org.opencontainers.image.created';
const TITLE = 'org.opencontainers.image.title';
const REFERENCE = /^\/([a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]*))?(?:@(sha(?:256|512):[0-9a-f]+))?$/;

/**
 * `oci://<registry>/<repository>[:<tag>][@<digest>]`, in the Cluster API Operator's layout: one layer a file, named by
 * its title. Without a tag each version is a tag. With one, that artifact is all there is, and may hold many releases.
 */
export class OciRepository implements Repository {
  readonly componentsFile: string;
  private readonly registry: Registry;
  private readonly base: URL;
  private readonly source: string;
  private readonly tag: string | undefined;
  private readonly pinned: string | undefined;
  /** The Operator writes `controlplane` where clusterctl writes `control-plane`. */
  private readonly typeNames: string[];

  constructor(
    private readonly component: Component,
    url: URL,
    private readonly context: SourceContext,
  ) {
    const [, repository, tag, digest] = REFERENCE.exec(url.pathname) ?? [];
    if (!repository || !url.host) {
      const text = say`${{ source: withoutCredentials(url) }} is not an OCI reference.`;
      throw refusal('source/bad-oci-url', text, 'Write oci://<registry>/<repository>.');
    }
    const host = url.host === 'docker.io' ? 'registry-1.docker.io' : url.host;
    const flag = PROVIDER_TYPES.find((each) => each.type === component.type)?.flag;
    this.base = urlWith(`${url.protocol === 'oci:' ? 'https' : 'http'}://${host}`, 'v2', ...repository.split('/'));
    this.source = `${url.protocol}//${url.host}/${repository}`;
    this.registry = new Registry(url, repository, context);
    this.tag = tag;
    this.pinned = digest ?? tag;
    this.typeNames = flag ? [flag.replace('-', ''), flag] : [];
    this.componentsFile = flag ? `${flag}-components.yaml` : `${component.name}.yaml`;
  }

  async tags(): Promise<string[]> {
    if (this.pinned) return this.pinnedVersions(this.pinned);
    this.context.progress(`Listing the tags of ${this.source}`);
    const tags: string[] = [];
    for await (const page of pagesOf(urlWith(this.base, 'tags', 'list'), (url) => this.registry.get(url))) {
      const list = dig(jsonOf(page, OCI_CREDENTIAL), 'tags');
      // A tag cannot hold the `+` of build metadata, so by convention it has `_`.
      if (Array.isArray(list)) tags.push(...list.map((tag) => String(tag).replace('_', '+')));
    }
    return tags;
  }

  async file(version: string, name: string): Promise<ReleaseFile | undefined> {
    const reference = this.referenceOf(version);
    const files = (await this.artifact(reference))?.files;
    const title = this.titlesOf(version, name).find((each) => files?.has(each));
    const digest = title && files?.get(title);
    if (!digest) return undefined;
    const source = `${this.source}${reference.includes(':') ? '@' : ':'}${reference} (${title})`;
    const file = await cachedDownload(digest, this.context, async () => {
      this.context.progress(`Downloading ${source}`);
      const content = bodyOf(await this.registry.get(this.urlOf('blobs', digest)), OCI_CREDENTIAL);
      verifyDigest(content, digest, source);
      return { content, source };
    });
    return file && { ...file, source };
  }

  async publishedAt(version: string): Promise<string | undefined> {
    return (await this.artifact(this.referenceOf(version)))?.created;
  }

  private referenceOf(version: string): string {
    return this.pinned ?? version.replace('+', '_');
  }

  private async pinnedVersions(reference: string): Promise<string[]> {
    const artifact = await this.artifact(reference);
    if (!artifact)
      throw refusal(
        'source/no-artifact',
        say`${{ source: this.source }} has no artifact ${{ reference }}.`,
        'Check the URL.',
      );
    const prefixes = this.typeNames.map((type) => `${type}-${this.component.name}-`);
    const named = [...artifact.files.keys()].flatMap((title) => {
      const prefix = prefixes.find((each) => title.startsWith(each));
      return (prefix && /^(.+)-components\.yaml$/.exec(title.slice(prefix.length))?.[1]) || [];
    });
    const hasOwn = this.tag && this.titlesOf(this.tag, this.componentsFile).some((title) => artifact.files.has(title));
    return hasOwn && this.tag ? [...named, this.tag.replace('_', '+')] : named;
  }

  /** The most specific name first. A name without a version counts only where the tag says which version it is. */
  private titlesOf(version: string, name: string): string[] {
    if (name.endsWith(SIGNATURE_SUFFIX))
      return this.titlesOf(version, this.componentsFile).map((title) => title + SIGNATURE_SUFFIX);
    const suffix = name === METADATA_FILE ? METADATA_FILE : 'components.yaml';
    const full = this.typeNames.map((type) => `${type}-${this.component.name}-${version}-${suffix}`);
    const tagged = normalizeVersion(this.tag?.replace('_', '+') ?? '');
    if (this.pinned && (!tagged || tagged !== normalizeVersion(version))) return full;
    return [
      ...full,
      ...(name === METADATA_FILE ? [] : this.typeNames.map((type) => `${type}-${suffix}`)),
      name,
      suffix,
    ];
  }

  private urlOf(kind: 'blobs' | 'manifests', reference: string): URL {
    const url = urlWith(this.base, kind, reference);
    url.pathname = url.pathname.replace('%3A', ':');
    return url;
  }

  /** Its `files` are the digests of its layers, by file name. */
  private artifact(reference: string) {
    const url = this.urlOf('manifests', reference);
    return this.context.once(url.href, async () => {
      const response = await this.registry.get(url, MANIFEST_TYPES);
      if (response.status === 404) return undefined;
      const manifest = jsonOf(response, OCI_CREDENTIAL) as Manifest | null;
      const digest = reference.includes(':') ? reference : response.headers['docker-content-digest'];
      if (digest) verifyDigest(response.body, String(digest), response.source);
      if (!Array.isArray(manifest?.layers)) {
        const text = say`${{ reference }} of ${{ source: this.source }} is not an artifact with files.`;
        throw refusal('source/not-an-artifact', text, 'Push the release files with oras.');
      }
      return {
        created: manifest.annotations?.[CREATED],
        files: new Map(manifest.layers.map(({ annotations, digest }) => [annotations?.[TITLE] ?? '', digest])),
      };
    });
  }
}

const OCI_CREDENTIAL = 'OCI_USERNAME and OCI_PASSWORD, OCI_ACCESS_TOKEN or OCI_REFRESH_TOKEN';

/** Reads from one repository of a registry, answering its Basic or Bearer challenge. */
class Registry {
  private authorization: string | undefined;
  private readonly login: string | undefined;

  constructor(
    source: URL,
    private readonly repository: string,
    private readonly context: SourceContext,
  ) {
    const { ociUsername, ociPassword = '' } = context.tokens;
    this.login = loginOf(source) ?? (ociUsername && basicAuthorization(ociUsername, ociPassword));
  }

  async get(url: URL, accept?: string): Promise<HttpResponse> {
    const { env, signal } = this.context;
    const send = () => request(url, { env, signal, headers: { accept, authorization: this.authorization } });
    const response = await send();
    // A challenge from a redirect's target, such as a blob store, gets no credentials.
    if (response.status !== 401 || response.url.origin !== url.origin) return response;
    const challenge = String(response.headers['www-authenticate'] ?? '');
    this.authorization = /^bearer\s/i.test(challenge) ? `Bearer ${await this.token(challenge, url)}` : this.login;
    return this.authorization ? send() : response;
  }

  private async token(challenge: string, registry: URL): Promise<string> {
    const { env, signal, tokens } = this.context;
    if (tokens.ociAccessToken) return tokens.ociAccessToken;
    const parameter = (name: string) =>
      new RegExp(`[\\s,]${name}=(?:"([^"]*)"|([^\\s,]*))`, 'i').exec(challenge)?.slice(1).join('');
    const realm = parameter('realm') ?? '';
    if (!URL.canParse(realm) || ![registry.protocol, 'https:'].includes(new URL(realm).protocol)) {
      const text = say`${{ registry: registry.origin }} names no HTTPS token service.`;
      throw refusal('source/token-service', text, "Check the registry's settings.");
    }
    const url = new URL(realm);
    const service = parameter('service');
    const query = { ...(service && { service }), scope: `repository:${this.repository}:pull` };
    const form = tokens.ociRefreshToken
      ? { ...query, grant_type: 'refresh_token', refresh_token: tokens.ociRefreshToken, client_id: 'pawl' }
      : undefined;
    if (!form) for (const [key, value] of Object.entries(query)) url.searchParams.set(key, value);
    const headers = { authorization: form ? undefined : this.login };
    const answer = jsonOf(await request(url, { env, signal, headers, form }), OCI_CREDENTIAL);
    const token = dig(answer, 'token') || dig(answer, 'access_token');
    if (typeof token !== 'string') throw new SourceError(`${url.origin} gave no token for ${registry.origin}.`);
    this.context.hide(token);
    return token;
  }
}
