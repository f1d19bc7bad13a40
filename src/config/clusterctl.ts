import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Reason, reason, say } from '../api/reasons.js';
import { dig } from '../kube/objects.js';
import type { Environment } from '../lib/text/environment.js';
import { Lines } from '../lib/text/lines.js';
import { BUILT_IN_PROVIDERS } from './built-in-providers.js';
import { configFolders, findConfigFile, readConfigFile } from './clusterctl-file.js';
import { type CertManagerConfig, ConfigSections, type ImageOverride, MOST_WARNINGS } from './clusterctl-sections.js';
import { ALL_COMPONENTS, type ProvenancePolicy, readProvenance } from './provenance.js';
import { labelOf, type ProviderSource } from './provider-types.js';
import { type SourceTokens, tokensFor } from './source-tokens.js';
import { type VariableScope, variableOf } from './variables.js';

const NO_FILE = { source: 'the environment', values: {}, lines: new Lines('', '') };

export interface ClusterctlOptions extends VariableScope {
  /** A file or an HTTP(S) URL. Without it clusterctl's folders are searched, unless `search` is false. */
  path?: string | undefined;
  search?: boolean;
  /** Names of variables whose values are never shown. */
  secretVariables?: string[] | undefined;
  signal?: AbortSignal | undefined;
}

export interface ClusterctlConfig {
  /** The file that was read, if any. */
  readonly source: string | undefined;
  /** The worker's environment, for proxies and certificate authorities. Variables do not come from here. */
  readonly env: Environment;
  variable(name: string): string | undefined;
  provider(type: string, name: string): ProviderSource | undefined;
  readonly certManager: CertManagerConfig;
  /** The merged override for one image, by a provider's label or `cert-manager`, and the image's last path segment. */
  imageOverride(component: string, image: string): ImageOverride;
  readonly overridesFolder: string;
  /** What a component's manifests must prove, by its label. */
  provenance(component: string): ProvenancePolicy | undefined;
  readonly tokens: SourceTokens;
  /** Those that may be sent to the source with this URL. */
  tokensFor(url: string): SourceTokens;
  /** The values of the tokens and of the variables marked secret. */
  readonly secrets: string[];
  readonly warnings: Reason[];
}

export async function loadClusterctlConfig(options: ClusterctlOptions): Promise<ClusterctlConfig> {
  const { env, secretVariables = [] } = options;
  const path = options.path || (options.search === false ? undefined : findConfigFile(env));
  const file = path ? await readConfigFile(path, env, options.signal) : NO_FILE;
  const sections = new ConfigSections(file, env);
  const providers = [...sections.providers().reverse(), ...BUILT_IN_PROVIDERS];
  const images = sections.images();
  const labels = ['cert-manager', ...providers.map(({ type, name }) => labelOf(type, name))];
  const provenance = readProvenance(file, labels, (each) => sections.expand(each, 'provenance'));

  const variable = (name: string) => {
    const value = variableOf(options, name) ?? dig(file.values, name.toLowerCase());
    return typeof value === 'string' ? value : undefined;
  };
  // Unlike a variable, a setting of a source may come from the worker's environment for every cluster.
  const setting = (name: string) => (variable(name) ?? variableOf({ env }, name))?.trim() || undefined;
  const tokens = {
    github: setting('github-token'),
    gitlab: setting('gitlab-access-token'),
    ociPassword: setting('OCI_PASSWORD'),
    ociAccessToken: setting('OCI_ACCESS_TOKEN'),
    ociRefreshToken: setting('OCI_REFRESH_TOKEN'),
  };
  const allTokens = { ...tokens, ociUsername: setting('OCI_USERNAME') };
  const certManager = sections.certManager();
  const warnings = sections.warnings.slice(0, MOST_WARNINGS);
  const more = sections.warnings.length - warnings.length;
  if (more > 0)
    warnings.push(
      reason('source/config-more-faults', say`${{ source: file.source }} has ${{ count: more }} more such faults.`),
    );
  const [preferred = '', legacy = ''] = configFolders(env).map((folder) => join(folder, 'overrides'));

  return {
    source: path && file.source,
    env,
    variable,
    provider: (type, name) => providers.find((each) => each.type === type && each.name === name),
    certManager,
    imageOverride: (component, image) => ({
      ...images.get('all'),
      ...images.get(component),
      ...images.get(`${component}/${image}`),
    }),
    overridesFolder:
      sections.expand(setting('overridesFolder') ?? '', 'overridesFolder') ||
      (existsSync(preferred) ? preferred : legacy),
    provenance: (component) => provenance.get(component) ?? provenance.get(ALL_COMPONENTS),
    tokens: allTokens,
    tokensFor(source) {
      const all = [certManager, ...providers].map(({ url }) => url);
      return tokensFor(source, all, allTokens, setting);
    },
    secrets: [...Object.values(tokens), ...secretVariables.map(variable)].filter((each) => each !== undefined),
    warnings,
  };
}
