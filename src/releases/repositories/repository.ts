import type { SourceTokens } from '../../config/source-tokens.js';
import type { Environment } from '../../lib/text/environment.js';

export const METADATA_FILE = 'metadata.yaml';
/** After the name of a components file, that of its Sigstore bundle. */
export const SIGNATURE_SUFFIX = '.sigstore.json';

export interface ReleaseFile {
  content: Buffer;
  /** Where it was read, without credentials. */
  source: string;
}

/** Where the releases of one component are. Undefined means "there is none"; "cannot tell" is an error. */
export interface Repository {
  readonly componentsFile: string;
  /** In any order, and not all of them versions. */
  tags(): Promise<string[]>;
  file(tag: string, name: string): Promise<ReleaseFile | undefined>;
  publishedAt(tag: string): Promise<string | undefined>;
}

/** A provider or cert-manager. */
export interface Component {
  label: string;
  name: string;
  /** Undefined for cert-manager. */
  type: string | undefined;
  url: string;
}

/** What the repositories of one plan share. */
export interface SourceContext {
  env: Environment;
  tokens: SourceTokens;
  signal?: AbortSignal | undefined;
  progress(text: string): void;
  hide(secret: string): void;
  /** Loads something once for this plan, also where several providers live in one repository. */
  once<T>(key: string, load: () => Promise<T>): Promise<T>;
}
